package dev.adder.job;

/**
 * Who may reuse a task's pages. Whether a page was cached shows in the usage and the time, and so
 * would confirm a guess at another's prompt.
 *
 * @param owner pages are shared only among tasks with the same one; "" stands for nobody in
 *     particular
 * @param storable whether they may go to disk, where the settings keep any there
 */
public record Sharing(String owner, boolean storable) {
  public static final Sharing OPEN = new Sharing("", true);
}
