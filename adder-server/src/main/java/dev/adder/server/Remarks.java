package dev.adder.server;

import dev.adder.io.Json;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;

/** Tells the server's owner, once for each name, of what requests sent that had no effect. */
final class Remarks {
  private static final int MOST = 100;

  private final Set<String> told = new HashSet<>();
  private final Consumer<String> notices;

  Remarks(Consumer<String> notices) {
    this.notices = notices;
  }

  void onUnread(Fields fields) {
    fields
        .unread()
        .forEach(
            key ->
                tell(
                    "A request has the field "
                        + quoted(fields.at(key))
                        + ", which Adder does not use."));
  }

  void onHostedTool(String type) {
    tell(
        "A request offers the tool "
            + quoted(type)
            + ", which Adder cannot run, so the model is not told of it.");
  }

  void tell(String remark) {
    if (isNew(remark)) notices.accept(remark);
  }

  private static String quoted(String name) {
    return Json.write(name.substring(0, Math.min(name.length(), 60)));
  }

  private synchronized boolean isNew(String remark) {
    return told.size() < MOST && told.add(remark);
  }
}
