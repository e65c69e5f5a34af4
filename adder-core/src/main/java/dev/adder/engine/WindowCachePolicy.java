package dev.adder.engine;

import dev.adder.backend.Batch;
import java.util.Optional;

/** Decides which computed pages a job takes up, where some have lost their window parts. */
record WindowCachePolicy(PagePool pages, Scheduler.Restorer disk) {
  /** Returns how far a job may get by taking pages that are already computed. */
  int reach(Job job) {
    WindowPool windows = pages.windows();
    if (windows.size() == 0) return Integer.MAX_VALUE;
    pages.settle(job.sequence);
    int reach = job.sequence.length();
    int lastLacking = -1;
    int page = reach / Batch.PAGE;
    for (; (page + 1) * Batch.PAGE < job.count; page++) {
      PageKey key = job.key(page);
      Optional<Integer> held = pages.find(key);
      if (held.filter(windows::has).isEmpty() && !disk.has(key)) {
        if (held.isEmpty() && !disk.hasGlobalPart(key)) break;
        lastLacking = page;
      }
      if (lastLacking < windows.firstSeen((page + 1) * Batch.PAGE)) reach = (page + 1) * Batch.PAGE;
    }
    if (page * Batch.PAGE > reach) job.partings.add(page * Batch.PAGE);
    return reach;
  }

  /** Gives a job its next page from memory, if that has what it takes to go on from a reach. */
  boolean share(Job job, PageKey key, int reach) {
    Optional<Integer> page = pages.find(key);
    if (page.isEmpty()) return false;
    if (pages.windows().has(page.get())) pages.windows().take(page.get());
    else if (isSeen(job, reach)) return false;
    return pages.share(job.sequence, key);
  }

  /** Does the same from disk, into a page that the job has reserved. */
  boolean restore(Job job, PageKey key, int reach) {
    WindowPool windows = pages.windows();
    int page = job.sequence.pages()[job.sequence.length() / Batch.PAGE];
    boolean needsPart = windows.size() == 0 || isSeen(job, reach);
    boolean restored = !needsPart && disk.restoreGlobalPart(key, page);
    if (!restored && disk.has(key)) {
      windows.take(page);
      restored = disk.restore(key, page);
    }
    if (restored && !needsPart) windows.drop(page);
    if (restored) pages.seal(page, key);
    return restored;
  }

  /** Says whether a job could keep all the pages that it has taken. */
  boolean resume(Job job) {
    int length = job.sequence.length();
    pages.settle(job.sequence);
    pages.windows().pin(job.sequence, job.sequence.length());
    return job.sequence.length() == length;
  }

  /** Keeps or drops window parts, after a job has been computed from some length on. */
  void advance(Job job, int from) {
    Sequence sequence = job.sequence;
    int prompt = job.task.prompt().length;
    // A prompt that is mostly new opens a conversation, and others may share its instructions.
    if (from < prompt && sequence.length() >= prompt && 2 * job.cachedTokens() < prompt)
      pages.windows().keep(sequence, prompt);
    if (from / Batch.PAGE == sequence.length() / Batch.PAGE) return;
    for (int parting : job.partings) {
      if (from < parting && parting <= sequence.length()) pages.windows().keep(sequence, parting);
    }
    pages.windows().trim(sequence, prompt);
  }

  private boolean isSeen(Job job, int reach) {
    return job.sequence.length() / Batch.PAGE >= pages.windows().firstSeen(reach);
  }
}
