package dev.adder.engine;

import dev.adder.backend.Batch;
import java.util.Arrays;
import java.util.List;

/**
 * Decides where jobs of a recurrent model keep states for others, and which they take up. States
 * are large, so they are kept only near a prompt's end, where prompts part, and at an answer's last
 * whole page.
 */
record StateCachePolicy(PagePool pages, StatePool states, Scheduler.Restorer disk) {
  // The next turn may drop the few tokens that opened this answer.
  private static final int OPENING_TOKENS = 8;

  boolean areNeeded() {
    return states.size() > 0;
  }

  /** Returns how far a job may get by taking pages that are already computed. */
  int reach(Job job) {
    if (!areNeeded()) return Integer.MAX_VALUE;
    states.settle(job.sequence, pages, 1);
    int reach = job.sequence.length();
    int page = reach / Batch.PAGE;
    for (;
        (page + 1) * Batch.PAGE < job.count
            && (pages.find(job.key(page)).isPresent() || disk.has(job.key(page)));
        page++) {
      if (states.find(job.key(page)).isPresent() || disk.hasState(job.key(page)))
        reach = (page + 1) * Batch.PAGE;
    }
    if (page * Batch.PAGE > reach) job.partings.add(page * Batch.PAGE);
    return reach;
  }

  /**
   * Finds the state after the pages that a job has taken, and says whether it could keep them all.
   */
  boolean resume(Job job) {
    Sequence sequence = job.sequence;
    int length = sequence.length();
    if (!areNeeded() || states.latest(sequence) == length) return true;
    PageKey key = job.key(length / Batch.PAGE - 1);
    if (!states.share(sequence, key)) {
      if (disk.restoreState(key, states.take(sequence, length))) states.seal(sequence, length, key);
      else states.letGo(sequence, length);
    }
    states.settle(sequence, pages, 1);
    return sequence.length() == length;
  }

  /** Says whether a job should wait for an older one to compute what they have in common. */
  boolean waits(Job job, List<Job> older) {
    for (Job other : older) {
      if (!job.sharesWith(other)) continue;
      int limit = Math.min(job.count - 1, other.count);
      int differs = Arrays.mismatch(job.tokens, 0, limit, other.tokens, 0, limit);
      int common = (differs < 0 ? limit : differs) / Batch.PAGE * Batch.PAGE;
      if (common > Math.max(job.sequence.length(), other.sequence.length())) {
        other.partings.add(common);
        return true;
      }
    }
    return false;
  }

  /** Says whether the state after a job's first tokens is worth sealing. */
  boolean wants(Job job, int length) {
    return areNeeded()
        && length % Batch.PAGE == 0
        && (length / Batch.PAGE == (job.task.prompt().length - OPENING_TOKENS) / Batch.PAGE
            || job.partings.contains(length));
  }

  void finish(Job job) {
    int whole = job.sequence.length() / Batch.PAGE;
    if (areNeeded() && job.started && whole > 0)
      states.seal(job.sequence, whole * Batch.PAGE, job.key(whole - 1));
    if (!job.keepsSequence) states.release(job.sequence);
  }
}
