package dev.adder.cli;

import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.engine.Answer;
import dev.adder.engine.Conversation;
import dev.adder.engine.TextModel;
import dev.adder.io.TextFile;
import dev.adder.text.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "run",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Stream an answer. With no prompt, read one from a pipe, or open a chat.")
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

  @Option(names = "--system", paramLabel = "TEXT", description = "The system message.")
  @Nullable String system;

  @Option(names = "--raw", description = "Continue the text as it is, with no chat template.")
  boolean raw;

  @Option(
      names = "--special",
      description = "With --raw, read control tokens that the prompt spells as such.")
  boolean special;

  @Mixin SamplingOptions samplingOptions = new SamplingOptions();
  @Mixin ModelOptions modelOptions = new ModelOptions();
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
    Sampling sampling = samplingOptions.sampling();
    Optional<String> prompt = givenPrompt();
    try (TextModel loaded = TextModel.open(name, modelOptions.settings())) {
      boolean plain = raw || loaded.profile().template() == null && system == null;
      Supplier<Function<String, Answer>> fresh = () -> responder(loaded, plain, sampling);
      if (prompt.isEmpty() && Console.INTERACTIVE && !json.wanted) {
        new ChatLoop(fresh).run(loaded.engine().load());
        return;
      }
      String text = prompt.orElseGet(Input::standardInput);
      if (text.isEmpty() && !plain)
        throw Status.INVALID_ARGUMENT.error(
            "The prompt is empty. Give one after MODEL, with --file, or through a pipe.");
      Answer answer = fresh.get().apply(text);
      String backend = loaded.engine().load();
      if (plain && !raw) Console.note("The model has no chat template, so it continues the text.");
      show(answer, backend);
    }
  }

  private Optional<String> givenPrompt() {
    var parts = new ArrayList<String>();
    if (viperModel != null && model != null) words.addFirst(model);
    if (viperPrompt != null) parts.add(viperPrompt);
    if (!words.isEmpty()) parts.add(String.join(" ", words));
    if (file != null) parts.add(TextFile.read(file));
    return parts.isEmpty() ? Optional.empty() : Optional.of(String.join("\n\n", parts));
  }

  private Function<String, Answer> responder(TextModel loaded, boolean plain, Sampling sampling) {
    if (plain)
      return text ->
          loaded.continuation(special ? Text.trusted(text) : Text.foreign(text), sampling);
    Conversation chat = loaded.conversation(system);
    return text -> chat.say(text, sampling);
  }

  private void show(Answer answer, String backend) {
    answer.pieces().forEach(json.wanted ? _ -> {} : Console::print);
    double firstTokenSeconds = answer.timeToFirstToken().toNanos() / 1e9;
    if (json.wanted) {
      Console.printJson(
          Console.object(
              "text",
              answer.text(),
              "ids",
              answer.tokens(),
              "end",
              answer.end().orElseThrow().name().toLowerCase(Locale.ROOT),
              "prompt_tokens",
              answer.promptTokens(),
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
            answer.tokens().length,
            answer.tokensPerSecond(),
            backend));
  }
}
