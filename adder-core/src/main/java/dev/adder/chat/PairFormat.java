package dev.adder.chat;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.model.Config;
import dev.adder.model.EncoderSettings;
import dev.adder.model.Quirk;
import dev.adder.program.Program;
import dev.adder.template.Template;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** How a reranker wants a query and a document put together. */
interface PairFormat {
  String PROBE = "probe_4711";

  /** Qwen3's rerankers, in the form that GGUF has for such a prompt. */
  String QWEN3 =
      """
      <|im_start|>system
      Judge whether the Document meets the requirements based on the Query and the Instruct provided. \
      Note that the answer can only be "yes" or "no".<|im_end|>
      <|im_start|>user
      <Instruct>: Given a web search query, retrieve relevant passages that answer the query
      <Query>: {query}
      <Document>: {document}<|im_end|>
      <|im_start|>assistant
      <think>

      </think>

      """;

  /** A document's tokens, and those around them. */
  record Pair(Passage.Frame frame, int[] document) {}

  /** Returns what pairs documents with one query. */
  Function<String, Pair> withQuery(String query);

  static PairFormat of(
      Checkpoint checkpoint, Program program, TextProfile profile, EncoderSettings settings) {
    Tokenizer tokenizer = profile.tokenizer();
    if (!program.isCausal()) return separated(tokenizer, program);
    String prompt = checkpoint.metadata().text("tokenizer.chat_template.rerank", "");
    return templated(profile, settings)
        .or(
            () ->
                Optional.of(
                        prompt.isEmpty()
                                && Quirk.OWN_RERANK_PROMPT.isOf(
                                    new Config(checkpoint).architecture())
                            ? QWEN3
                            : prompt)
                    .filter(text -> text.contains("{query}") && text.contains("{document}"))
                    .map(PairFormat::filling))
        .map(render -> rendered(tokenizer, render))
        .orElseThrow(
            () ->
                Status.UNSUPPORTED.error(
                    "%s is a reranker whose chat template has no place for a query and a document."
                        + " Use a newer copy of it, or another reranker.",
                    checkpoint.path()));
  }

  private static PairFormat separated(Tokenizer tokenizer, Program program) {
    int secondType =
        tokenizer.typesPairs() && program.tokens() > program.embeddedTokens()
            ? program.embeddedTokens()
            : 0;
    UnaryOperator<int[]> typed = ids -> IntStream.of(ids).map(id -> id + secondType).toArray();
    return query -> {
      var frame =
          new Passage.Frame(
              Passage.joined(
                  tokenizer.opening(),
                  tokenizer.encode(Text.foreign(query), false),
                  tokenizer.separator()),
              typed.apply(tokenizer.closing()),
              0);
      return document ->
          new Pair(frame, typed.apply(tokenizer.encode(Text.foreign(document), false)));
    };
  }

  // The frame is what the prompt has in common with one for no document.
  private static PairFormat rendered(Tokenizer tokenizer, BiFunction<String, String, Text> render) {
    return query -> {
      int[] bare = tokenizer.encode(render.apply(query, ""), false);
      return document -> {
        int[] whole = tokenizer.encode(render.apply(query, document), false);
        int start = Passage.commonStart(bare, whole);
        int end = whole.length;
        for (int at = bare.length;
            Math.min(at, end) > start && bare[at - 1] == whole[end - 1];
            at--) end--;
        return new Pair(
            new Passage.Frame(
                Arrays.copyOf(whole, start), Arrays.copyOfRange(whole, end, whole.length), 0),
            Arrays.copyOfRange(whole, start, end));
      };
    };
  }

  private static BiFunction<String, String, Text> filling(String prompt) {
    String[] parts = prompt.splitWithDelimiters("\\{(query|document)}", -1);
    return (query, document) -> {
      var text = new Text.Builder();
      for (int i = 0; i < parts.length; i++)
        text.add(
            i % 2 == 0
                ? Text.trusted(parts[i])
                : Text.foreign(parts[i].equals("{query}") ? query : document));
      return text.build();
    };
  }

  // sentence-transformers and vLLM both give a template the roles "query" and "document".
  private static Optional<BiFunction<String, String, Text>> templated(
      TextProfile profile, EncoderSettings settings) {
    String source = profile.template();
    if (source == null || !Pattern.compile("['\"]query['\"]").matcher(source).find())
      return Optional.empty();
    var template = new Template(source);
    BiFunction<String, String, Text> render =
        (query, document) -> {
          var messages = new ArrayList<Object>();
          if (!settings.defaultPrompt().isEmpty())
            messages.add(Map.of("role", "system", "content", settings.defaultPrompt()));
          messages.add(Map.of("role", "query", "content", Text.foreign(query)));
          messages.add(Map.of("role", "document", "content", Text.foreign(document)));
          Map<String, @Nullable Object> variables = TextModel.templateVariables(profile);
          Metadata own = settings.templateVariables();
          own.keys().forEach(key -> variables.put(key, own.get(key)));
          variables.put("messages", messages);
          return template.render(variables, LocalDateTime.now(ZoneId.systemDefault()));
        };
    return Optional.of(render)
        .filter(
            it ->
                it.apply(PROBE, "").toString().contains(PROBE)
                    && it.apply("", PROBE).toString().contains(PROBE));
  }
}
