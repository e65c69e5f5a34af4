package dev.adder.cli;

import dev.adder.Image;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.chat.Answer;
import dev.adder.chat.Conversation;
import dev.adder.chat.Session;
import dev.adder.chat.TextModel;
import dev.adder.grammar.JsonRules;
import dev.adder.io.AtomicFile;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import dev.adder.text.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "run",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Stream an answer to PROMPT and whatever is piped in. With neither, open a chat.")
final class RunCommand implements Runnable {
  @Parameters(index = "0", arity = "0..1", paramLabel = "MODEL", description = ModelOptions.MODEL)
  @Nullable String model;

  @Parameters(index = "1..*", paramLabel = "PROMPT", description = "What to say.")
  List<String> words = new ArrayList<>();

  @Option(names = "--load", hidden = true)
  @Nullable String viperModel;

  @Option(names = "--prompt", hidden = true)
  @Nullable String viperPrompt;

  @Option(
      names = {"-f", "--file"},
      paramLabel = "FILE",
      description = "Read the prompt from a file; it follows any PROMPT.")
  @Nullable Path file;

  @Option(
      names = "--image",
      paramLabel = "FILE",
      description = "Show a picture with the prompt, or with a chat's first message. Repeatable.")
  List<Path> imageFiles = new ArrayList<>();

  @Option(names = "--system", paramLabel = "TEXT", description = "The system message.")
  @Nullable String system;

  @Option(names = "--raw", description = "Continue the text as it is, with no chat template.")
  boolean raw;

  @Option(
      names = "--special",
      description = "With --raw, read control tokens that the prompt spells as such.")
  boolean special;

  @Option(
      names = "--schema",
      paramLabel = "FILE",
      description = "Answer in JSON that follows this JSON Schema.")
  @Nullable Path schemaFile;

  @Option(
      names = "--session",
      paramLabel = "FILE",
      description = "Resume the chat in this file if it exists, and save it after each answer.")
  @Nullable Path session;

  @Mixin SamplingOptions samplingOptions = new SamplingOptions();
  @Mixin ModelOptions modelOptions = new ModelOptions();
  @Mixin AdapterOption adapter = new AdapterOption();
  @Mixin PictureOptions pictureOptions = new PictureOptions();
  @Mixin DraftOption draft = new DraftOption();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    String name = viperModel != null ? viperModel : model;
    if (name == null)
      throw Status.INVALID_ARGUMENT.error("MODEL is missing. See `adder run --help`.");
    if (raw && system != null)
      throw Status.INVALID_ARGUMENT.error("--system needs the chat template. Leave out --raw.");
    if (special && !raw)
      throw Status.INVALID_ARGUMENT.error(
          "--special is for text that you have formatted yourself. Add --raw.");
    if (raw && session != null)
      throw Status.INVALID_ARGUMENT.error("--session saves a chat. Leave out --raw.");
    if (raw && !imageFiles.isEmpty())
      throw Status.INVALID_ARGUMENT.error("--image needs the chat template. Leave out --raw.");
    if (session != null) AtomicFile.makeRoom(session, 0);
    List<Image> images = imageFiles.stream().map(Image::of).toList();
    Sampling sampling = samplingOptions.sampling();
    Object schema =
        schemaFile == null ? null : Objects.requireNonNullElse(Input.json(schemaFile), "");
    if (schema != null) JsonRules.of(schema);
    Optional<String> prompt = givenPrompt();
    try (TextModel loaded =
            TextModel.open(
                name,
                draft.applyTo(adapter.applyTo(pictureOptions.applyTo(modelOptions.settings()))));
        Session saved = session == null ? null : new Session(loaded, system, session)) {

      boolean plain =
          raw
              || loaded.profile().template() == null
                  && system == null
                  && session == null
                  && images.isEmpty();
      var responder = new Responder(loaded, saved, plain, sampling, schema);
      images.forEach(responder::attach);
      if (prompt.isEmpty() && Console.INTERACTIVE && !json.wanted) {
        new ChatLoop(responder).run(loaded.engine().load());
        return;
      }
      String text = prompt.orElseGet(() -> Console.inputIsTerminal() ? Input.standardInput() : "");
      if (text.isEmpty() && !plain && images.isEmpty())
        throw Status.INVALID_ARGUMENT.error(
            "The prompt is empty. Give one after MODEL, with --file, or through a pipe.");
      Answer answer = responder.answer(text);
      String backend = loaded.engine().load();
      if (plain && !raw) Console.note("The model has no chat template, so it continues the text.");
      try {
        show(answer, backend);
      } finally {
        responder.save();
      }
      if (schema != null && answer.end().orElseThrow() != JobOutput.End.FINISHED)
        Console.note("The answer was cut short, so it may not be valid JSON. Allow more tokens.");
    }
  }

  private Optional<String> givenPrompt() {
    var parts = new ArrayList<String>();
    if (viperModel != null && model != null) words.addFirst(model);
    if (viperPrompt != null) parts.add(viperPrompt);
    if (!words.isEmpty()) parts.add(String.join(" ", words));
    if (file != null) parts.add(Input.text(file));
    boolean hasPipe = !Console.inputIsTerminal() && (file == null || !Input.isStandard(file));
    String piped = hasPipe ? Input.standardInput() : "";
    if (!piped.isEmpty()) parts.add(piped);
    return parts.isEmpty() ? Optional.empty() : Optional.of(String.join("\n\n", parts));
  }

  private final class Responder implements ChatLoop.Partner {
    private final TextModel loaded;
    private final Sampling sampling;
    private final @Nullable Object schema;
    private final @Nullable Session saved;
    private final @Nullable Conversation chat;
    private final List<Image> attached = new ArrayList<>();

    Responder(
        TextModel loaded,
        @Nullable Session saved,
        boolean plain,
        Sampling sampling,
        @Nullable Object schema) {
      this.loaded = loaded;
      this.sampling = sampling;
      this.schema = schema;
      this.saved = saved;
      chat = saved != null ? saved.chat() : plain ? null : loaded.conversation(system);
    }

    @Override
    public void attach(Image image) {
      loaded.engine().sight().tower();
      if (chat == null)
        throw Status.INVALID_ARGUMENT.error("Pictures need the chat template. Leave out --raw.");
      attached.add(image);
    }

    @Override
    public Answer answer(String text) {
      Image[] images = attached.toArray(Image[]::new);
      attached.clear();
      return chat == null
          ? loaded.continuation(special ? Text.trusted(text) : Text.foreign(text), sampling, schema)
          : chat.say(text, sampling, schema, images);
    }

    @Override
    public void save() {
      if (saved != null) saved.save();
    }

    @Override
    public void clear() {
      if (saved != null) saved.clear();
      else if (chat != null) chat.clear();
    }
  }

  private void show(Answer answer, String backend) {
    answer.pieces().forEach(json.wanted ? _ -> {} : Console::print);
    double firstTokenSeconds = answer.timeToFirstToken().toNanos() / 1e9;
    if (json.wanted) {
      Console.printJson(
          Json.object(
              "text",
              answer.text(),
              "ids",
              answer.ids(),
              "end",
              answer.end().orElseThrow().name().toLowerCase(Locale.ROOT),
              "prompt_tokens",
              answer.promptTokens(),
              "cached_tokens",
              answer.cachedTokens(),
              "prefill_s",
              firstTokenSeconds,
              "decode_tok_s",
              answer.tokensPerSecond(),
              "backend",
              backend));
      return;
    }
    Console.print("\n");
    Console.note(
        Console.format(
            "[%,d prompt tokens in %.2f s; %,d tokens at %.1f tok/s; %s]",
            answer.promptTokens(),
            firstTokenSeconds,
            answer.tokens().size(),
            answer.tokensPerSecond(),
            backend));
  }
}
