package dev.adder.chat;

import dev.adder.io.FileErrors;
import dev.adder.io.WriterLock;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A chat that lives in a file. The file keeps every turn, and has one writer while this is open.
 */
public final class Session implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(10);

  private final Path file;
  private final Conversation chat;
  private final WriterLock lock;
  private final List<SessionFile.Turn> forgotten = new ArrayList<>();
  private int cleared;

  /** Resumes the chat in a file, if that exists. */
  public Session(TextModel model, @Nullable String system, Path given) {
    chat = model.conversation(system);
    chat.onForgetting(forgotten::add);
    try {
      // Saving must not put a file in the place of a link.
      file = Files.exists(given) ? given.toRealPath() : given;
    } catch (IOException e) {
      throw FileErrors.reading(given, e);
    }
    lock = WriterLock.take(file, PATIENCE, model.listener());
    try {
      if (file.toFile().length() > 0)
        SessionFile.read(file, (saved, computed) -> resume(model, saved, computed));
    } catch (RuntimeException e) {
      lock.close();
      throw e;
    }
  }

  private void resume(TextModel model, SessionFile saved, DataInputStream computed) {
    model.engine().load();
    cleared = saved.cleared();
    // A longer context may have room for turns that the last one had not.
    int first = model.context() > saved.context() ? cleared : saved.forgotten();
    forgotten.addAll(saved.turns().subList(0, first));
    chat.resume(saved, first, computed);
  }

  public Conversation chat() {
    return chat;
  }

  public void save() {
    chat.save(file, forgotten, cleared);
  }

  /** Starts the chat again. Its turns stay in the file, but the model no longer sees them. */
  public void clear() {
    chat.clear();
    cleared = forgotten.size();
    save();
  }

  @Override
  public void close() {
    lock.close();
  }
}
