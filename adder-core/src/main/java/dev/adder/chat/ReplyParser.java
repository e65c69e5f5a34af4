package dev.adder.chat;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Splits an answer's text into reasoning, content and calls, as it comes. */
final class ReplyParser {
  private static final String THINK = ThoughtSyntax.TAGS.opening;
  private static final String END_THINK = ThoughtSyntax.TAGS.closing;

  private enum Part {
    START,
    REASONING,
    CONTENT,
    CALLS
  }

  private final List<String> openings;
  private final boolean opensOnlyAtStart;
  private final CallReader calls;
  private final StringBuilder held = new StringBuilder();
  private final List<Event> events = new ArrayList<>();
  private Part part;
  private boolean skipsSpace;
  private boolean hasContent;

  ReplyParser(Prompt prompt) {
    openings = prompt.tools().all().isEmpty() ? List.of() : prompt.syntax().openings();
    opensOnlyAtStart = prompt.syntax().opensOnlyAtStart();
    calls = prompt.syntax().reader(prompt.tools());
    part = prompt.thinking() ? Part.REASONING : prompt.isTurn() ? Part.START : Part.CONTENT;
    skipsSpace = prompt.thinking();
  }

  /** Returns what is now certain. */
  List<Event> accept(String text, boolean last) {
    held.append(text);
    events.clear();
    for (Part before = null; part != before; ) {
      before = part;
      while (skipsSpace && !held.isEmpty() && Character.isWhitespace(held.charAt(0)))
        held.deleteCharAt(0);
      skipsSpace &= held.isEmpty();
      switch (part) {
        case START -> readStart(last);
        case REASONING -> {
          if (readUpTo(List.of(END_THINK), last, Event.Reasoning::new))
            enter(Part.CONTENT, END_THINK.length());
        }
        case CONTENT -> readContent(last);
        case CALLS -> calls.read(held, events::add);
      }
    }
    return List.copyOf(events);
  }

  /** Says whether the calls will have begun after some more text. */
  boolean isInCallAfter(String more) {
    if (part == Part.CALLS) return true;
    String text = held + more;
    if (part == Part.REASONING)
      text =
          text.contains(END_THINK)
              ? text.substring(text.indexOf(END_THINK) + END_THINK.length())
              : "";
    String content = text.stripLeading();
    return openings.stream()
        .anyMatch(
            opensOnlyAtStart
                ? opening -> !hasContent && content.startsWith(opening)
                : content::contains);
  }

  /** Returns where the end of some text could be the start of a marker, or else its length. */
  static int startOfPossible(String marker, CharSequence text) {
    int at = Math.max(0, text.length() - marker.length() + 1);
    while (at < text.length() && !marker.startsWith(text.subSequence(at, text.length()).toString()))
      at++;
    return at;
  }

  private void readStart(boolean last) {
    String start = held.toString().stripLeading();
    if (start.startsWith(THINK)) enter(Part.REASONING, held.indexOf(THINK) + THINK.length());
    else if (last || !THINK.startsWith(start)) part = Part.CONTENT;
  }

  private void readContent(boolean last) {
    String start = held.toString().stripLeading();
    boolean mayOpen =
        !opensOnlyAtStart
            || !hasContent
                && openings.stream()
                    .anyMatch(opening -> opening.startsWith(start) || start.startsWith(opening));
    if (readUpTo(mayOpen ? openings : List.of(), last, Event.Content::new)) part = Part.CALLS;
    hasContent |= events.stream().anyMatch(Event.Content.class::isInstance);
  }

  // Passes on the text before a marker, but not the white space next to it; says whether one came.
  private boolean readUpTo(List<String> markers, boolean last, Function<String, Event> kind) {
    int found = markers.stream().mapToInt(held::indexOf).filter(at -> at >= 0).min().orElse(-1);
    int end =
        found >= 0
            ? found
            : last
                ? held.length()
                : markers.stream()
                    .mapToInt(marker -> startOfPossible(marker, held))
                    .min()
                    .orElse(held.length());
    String text =
        markers.isEmpty() || last && found < 0
            ? held.substring(0, end)
            : held.substring(0, end).stripTrailing();
    if (!text.isEmpty()) events.add(kind.apply(text));
    held.delete(0, found >= 0 ? found : text.length());
    return found >= 0;
  }

  private void enter(Part next, int markerEnd) {
    held.delete(0, markerEnd);
    part = next;
    skipsSpace = true;
  }
}
