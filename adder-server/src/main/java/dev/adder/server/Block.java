package dev.adder.server;

import dev.adder.chat.Event;
import dev.adder.chat.Message;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A stretch of one kind in a reply, which both Anthropic's messages and OpenAI's responses are
 * lists of.
 *
 * @param call the call, without its arguments, if the block is one
 */
record Block(int index, Kind kind, Message.Call call, StringBuilder text) {
  enum Kind {
    REASONING,
    TEXT,
    CALL
  }

  /** Hears blocks as they are written. */
  interface Writer {
    void open(Block block);

    void append(Block block, String text);

    void close(Block block);
  }

  /**
   * Reads a request's one reply. It has at least one block, and a writer hears of them if there is
   * one.
   */
  static List<Block> read(Work work, @Nullable Writer writer) {
    var blocks = new ArrayList<Block>();
    work.read(
        (_, reply, events) -> {
          boolean silent = reply.hasEnded() && blocks.isEmpty() && events.isEmpty();
          for (Event event : silent ? List.<Event>of(new Event.Content("")) : events) {
            Kind kind =
                event instanceof Event.Reasoning
                    ? Kind.REASONING
                    : event instanceof Event.Content ? Kind.TEXT : Kind.CALL;
            if (blocks.isEmpty() || blocks.getLast().kind != kind || event instanceof Event.Call) {
              if (writer != null && !blocks.isEmpty()) writer.close(blocks.getLast());
              blocks.add(
                  new Block(
                      blocks.size(),
                      kind,
                      event instanceof Event.Call(int index, _)
                          ? reply.call(index)
                          : new Message.Call("", "", ""),
                      new StringBuilder()));
              if (writer != null) writer.open(blocks.getLast());
            }
            blocks.getLast().text.append(event.text());
            if (writer != null && !event.text().isEmpty())
              writer.append(blocks.getLast(), event.text());
          }
        });
    if (writer != null) writer.close(blocks.getLast());
    return blocks;
  }
}
