package dev.adder.chat;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.AtomicFile;
import dev.adder.io.FileErrors;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import dev.adder.picture.Picture;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.DateTimeException;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A saved chat, as docs/formats.md describes: its text, and then what had been computed of it.
 *
 * @param cleared how many of the first turns the user has put aside
 * @param forgotten how many, with those, had left a context of {@code context} tokens
 */
record SessionFile(
    @Nullable String system,
    LocalDateTime started,
    List<Turn> turns,
    int cleared,
    int forgotten,
    int context) {
  private static final byte[] MAGIC = "ADDERSES".getBytes(US_ASCII);
  // A chat without pictures stays one that earlier releases read.
  private static final int VERSION = 1;
  private static final int VERSION_WITH_PICTURES = 2;

  record Turn(Message message, String answer) {
    Map<String, @Nullable Object> asJson() {
      Map<String, @Nullable Object> json =
          Json.object("user", message.content(), "assistant", answer);
      if (!message.pictures().isEmpty()) json.put("pictures", message.pictures().size());
      return json;
    }
  }

  void write(Path file, Consumer<DataOutputStream> computed) {
    byte[] json =
        Json.write(
                Json.object(
                    "system",
                    system,
                    "started",
                    started,
                    "cleared",
                    cleared,
                    "forgotten",
                    forgotten,
                    "context",
                    context,
                    "turns",
                    turns.stream().map(Turn::asJson).toList()))
            .getBytes(UTF_8);
    List<byte[]> pictures =
        turns.stream()
            .flatMap(turn -> turn.message.pictures().stream())
            .map(each -> Picture.of(each.image()).bytes())
            .toList();
    AtomicFile.writePrivate(
        file,
        stream -> {
          var out = new DataOutputStream(stream);
          out.write(MAGIC);
          out.writeInt(pictures.isEmpty() ? VERSION : VERSION_WITH_PICTURES);
          out.writeInt(json.length);
          out.write(json);
          for (byte[] picture : pictures) {
            out.writeInt(picture.length);
            out.write(picture);
          }
          computed.accept(out);
        });
  }

  static void read(Path file, BiConsumer<SessionFile, DataInputStream> use) {
    try (var in = new DataInputStream(new BufferedInputStream(Files.newInputStream(file)))) {
      if (!Arrays.equals(in.readNBytes(MAGIC.length), MAGIC))
        throw Status.INVALID_ARGUMENT.error(
            "%s is not a session of Adder's, and is left as it is. Name another file.", file);
      int version = in.readInt();
      if (version != VERSION && version != VERSION_WITH_PICTURES)
        throw Status.UNSUPPORTED.error(
            "%s is a session of version %d, and this Adder reads up to version %d. Update Adder.",
            file, version, VERSION_WITH_PICTURES);
      use.accept(
          parse(file, in.readNBytes(Math.clamp(in.readInt(), 0, 4 * TextFile.MAX_BYTES)), in), in);
    } catch (EOFException e) {
      throw damaged(file).because(e);
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
  }

  private static SessionFile parse(Path file, byte[] json, DataInputStream pictures)
      throws IOException {
    try {
      Metadata keys =
          Metadata.of("", Json.parse(new String(json, UTF_8), "", Status.INVALID_ARGUMENT));
      var turns = new ArrayList<Turn>();
      for (Metadata turn : keys.objects("turns")) {
        var images = new ArrayList<Picture>();
        for (int left = turn.integer("pictures", 0, Picture.MOST_IN_A_PROMPT, 0); left > 0; left--)
          images.add(
              Picture.read(
                  "A saved picture", pictures.readNBytes(Math.max(0, pictures.readInt()))));
        turns.add(
            new Turn(Message.of("user", turn.text("user")).after(images), turn.text("assistant")));
      }
      int cleared = keys.integer("cleared", 0, turns.size(), 0);
      return new SessionFile(
          keys.has("system") ? keys.text("system") : null,
          LocalDateTime.parse(keys.text("started")),
          turns,
          cleared,
          keys.integer("forgotten", cleared, turns.size(), cleared),
          keys.integer("context", 0, Integer.MAX_VALUE, 0));
    } catch (AdderException | DateTimeException e) {
      throw damaged(file).because(e);
    }
  }

  private static AdderException damaged(Path file) {
    return Status.INVALID_ARGUMENT.error(
        "The session %s is damaged, and is left as it is. Name another file.", file);
  }
}
