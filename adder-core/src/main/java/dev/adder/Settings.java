package dev.adder;

import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How to load a model. Immutable: each {@code with} method returns a changed copy. */
public final class Settings {
  /** The draft that looks ahead in the prompt and the answer so far. */
  public static final String DRAFT_NGRAM = "ngram";

  /** The draft that runs only the first loop of a looped model, such as Nanbeige. */
  public static final String DRAFT_LOOP = "loop";

  /** The draft that runs the model's own head for multi-token prediction. */
  public static final String DRAFT_MTP = "mtp";

  /** Turns off the draft that a model with such a head gets on the CPU. */
  public static final String DRAFT_NONE = "none";

  private String device = "auto";
  private int threads;
  private int context;
  private int parallel;
  private long prefixDiskMb;
  private long maxMemoryMb;
  private long reserveMb = -1;
  private Duration timeout = Duration.ofMinutes(1);
  private boolean qualityLossy;
  private boolean exact;
  private @Nullable String weights;
  private @Nullable String kv;
  private int warnCelsius = 80;
  private int abortCelsius = 87;
  private @Nullable String tokenizer;
  private @Nullable String draft;
  private @Nullable String mmproj;
  private int imageTokens;
  private Map<String, String> adapters = Map.of();
  private Listener listener = new Listener() {};

  private Settings() {}

  /** Returns lossless settings that suit the machine. */
  public static Settings defaults() {
    return new Settings();
  }

  /** Picks the device: {@code auto}, or a name that {@code adder devices} lists. */
  public Settings withDevice(String name) {
    return change(copy -> copy.device = name.strip().toLowerCase(Locale.ROOT));
  }

  /** Sets the number of CPU threads; by default there is one for each physical core. */
  public Settings withThreads(int count) {
    Range.check("The thread count", count, -1, 1024);
    return change(copy -> copy.threads = Math.max(0, count));
  }

  /**
   * Sets the most tokens that a conversation holds; by default, or with 0, as many as model and
   * memory allow.
   */
  public Settings withContext(int tokens) {
    Range.check("The context", tokens, 0, 1 << 24);
    return change(copy -> copy.context = tokens);
  }

  /**
   * Sets how many answers are computed together, while others wait; by default 32, or 64 on a GPU.
   */
  public Settings withParallel(int answers) {
    Range.check("The number of parallel answers", answers, 1, 1024);
    return change(copy -> copy.parallel = answers);
  }

  /**
   * Keeps the keys and values of long prompts on disk, up to a size in MiB, for later processes; by
   * default none.
   */
  public Settings withPrefixDiskMb(long megabytes) {
    Range.check("The prefix cache's size in MB", (double) megabytes, 0, 1L << 30);
    return change(copy -> copy.prefixDiskMb = megabytes);
  }

  /** Limits the memory for weights, keys and values, and working buffers, in MiB. */
  public Settings withMaxMemoryMb(long megabytes) {
    Range.check("The memory limit in MB", (double) megabytes, 1, 1L << 30);
    return change(copy -> copy.maxMemoryMb = megabytes);
  }

  /** Sets how much of the device's memory a load must leave free, in MiB. */
  public Settings withReserveMb(long megabytes) {
    Range.check("The reserve in MB", (double) megabytes, 0, 1L << 30);
    return change(copy -> copy.reserveMb = megabytes);
  }

  /** Sets how long one step may run before it ends with {@link Status#TIMEOUT}. */
  public Settings withTimeout(Duration limit) {
    if (!limit.isPositive() || limit.toDays() > 365) {
      throw Status.INVALID_ARGUMENT.error("The timeout must be above zero and at most a year.");
    }
    return change(copy -> copy.timeout = limit);
  }

  /**
   * Asks for the same logits, bit for bit, on the CPU and CUDA and in any batch. It needs BF16
   * weights.
   */
  public Settings withExact(boolean wanted) {
    return change(copy -> copy.exact = wanted);
  }

  /**
   * Allows rounding that lowers quality. If nothing is named for it, it rounds weights to Q4_G64,
   * or further if that does not fit.
   */
  public Settings withQualityLossy(boolean allowed) {
    return change(copy -> copy.qualityLossy = allowed);
  }

  /**
   * Rounds weights at load to a type such as Q4_G64 or Q4_K_M, or with {@code auto} to the best
   * formats that fit. This needs lossy quality. The result is kept in the user's cache folder.
   */
  public Settings withWeights(String format) {
    return change(copy -> copy.weights = format);
  }

  /** Keeps keys and values as {@code q8} or {@code q4}; this needs lossy quality. */
  public Settings withKv(String format) {
    if (!format.strip().matches("(?i)q[48](_0)?"))
      throw Status.INVALID_ARGUMENT.error(
          "Keys and values cannot be kept as '%s'. Use q8 or q4.", format);
    return change(copy -> copy.kv = "q" + format.strip().charAt(1));
  }

  /**
   * Sets the GPU temperatures that give a notice, and that end work with {@link Status#OVERHEATED}.
   */
  public Settings withCelsiusLimits(int warn, int abort) {
    Range.check("A temperature limit", warn, 1, 150);
    Range.check("A temperature limit", abort, 1, 150);
    return change(
        copy -> {
          copy.warnCelsius = warn;
          copy.abortCelsius = abort;
        });
  }

  /** Takes the tokenizer and chat template from another file, folder or hub model. */
  public Settings withTokenizer(String source) {
    return change(copy -> copy.tokenizer = source);
  }

  /**
   * Guesses tokens ahead and checks them in one step, wherever that is faster. Answers stay the
   * same.
   *
   * @param source {@link #DRAFT_NGRAM}, {@link #DRAFT_MTP}, {@link #DRAFT_LOOP}, {@link
   *     #DRAFT_NONE}, an EAGLE-3 head, or a smaller model with the same vocabulary
   */
  public Settings withDraft(String source) {
    if (source.isBlank())
      throw Status.INVALID_ARGUMENT.error(
          "The draft has no name. Use ngram, mtp, loop, none or a model.");
    String word = source.strip().toLowerCase(Locale.ROOT);
    boolean isKeyword = List.of(DRAFT_NGRAM, DRAFT_MTP, DRAFT_LOOP, DRAFT_NONE).contains(word);
    return change(copy -> copy.draft = isKeyword ? word : source);
  }

  /**
   * Applies a low-rank adapter (LoRA) to every answer.
   *
   * @param source a folder or hub repository that PEFT saved, or llama.cpp's GGUF of one
   */
  public Settings withAdapter(String source) {
    return adapted("", source);
  }

  /** Loads one more adapter, which applies only to the answers of {@link Model#withAdapter}. */
  public Settings withAdapter(String name, String source) {
    if (name.isBlank())
      throw Status.INVALID_ARGUMENT.error("The adapter %s has an empty name. Give it one.", source);
    return adapted(name, source);
  }

  private Settings adapted(String name, String source) {
    var all = new LinkedHashMap<>(adapters);
    all.put(name, source);
    Range.check("The number of adapters", all.size(), 1, 256);
    return change(copy -> copy.adapters = Collections.unmodifiableMap(all));
  }

  /**
   * Takes the vision tower from an mmproj file or a model's folder, in place of the model's own or
   * the one beside its GGUF.
   */
  public Settings withMmproj(String path) {
    return change(copy -> copy.mmproj = path);
  }

  /**
   * Scales pictures down to at most about some tokens, where the model takes several sizes; by
   * default, or with 0, its processor decides.
   */
  public Settings withImageTokens(int tokens) {
    Range.check("A picture's tokens", tokens, 0, 1 << 24);
    return change(copy -> copy.imageTokens = tokens);
  }

  /** Sends notices and progress to a listener. */
  public Settings withListener(Listener receiver) {
    return change(copy -> copy.listener = receiver);
  }

  /** Returns what {@link #withDevice} set. */
  public String device() {
    return device;
  }

  /** Returns what {@link #withThreads} set. */
  public OptionalInt threads() {
    return threads == 0 ? OptionalInt.empty() : OptionalInt.of(threads);
  }

  /** Returns what {@link #withContext} set. */
  public OptionalInt context() {
    return context == 0 ? OptionalInt.empty() : OptionalInt.of(context);
  }

  /** Returns what {@link #withParallel} set. */
  public OptionalInt parallel() {
    return parallel == 0 ? OptionalInt.empty() : OptionalInt.of(parallel);
  }

  /** Returns what {@link #withPrefixDiskMb} set. */
  public long prefixDiskMb() {
    return prefixDiskMb;
  }

  /** Returns what {@link #withMaxMemoryMb} set. */
  public OptionalLong maxMemoryMb() {
    return maxMemoryMb == 0 ? OptionalLong.empty() : OptionalLong.of(maxMemoryMb);
  }

  /** Returns what {@link #withReserveMb} set. */
  public OptionalLong reserveMb() {
    return reserveMb < 0 ? OptionalLong.empty() : OptionalLong.of(reserveMb);
  }

  /** Returns what {@link #withTimeout} set. */
  public Duration timeout() {
    return timeout;
  }

  /** Returns what {@link #withExact} set. */
  public boolean exact() {
    return exact;
  }

  /** Returns what {@link #withQualityLossy} set. */
  public boolean qualityLossy() {
    return qualityLossy;
  }

  /** Returns what {@link #withWeights} set. */
  public Optional<String> weights() {
    return Optional.ofNullable(weights);
  }

  /** Returns what {@link #withKv} set. */
  public Optional<String> kv() {
    return Optional.ofNullable(kv);
  }

  /** Returns what {@link #withCelsiusLimits} set for a notice. */
  public int warnCelsius() {
    return warnCelsius;
  }

  /** Returns what {@link #withCelsiusLimits} set for an error. */
  public int abortCelsius() {
    return abortCelsius;
  }

  /** Returns what {@link #withTokenizer} set. */
  public Optional<String> tokenizer() {
    return Optional.ofNullable(tokenizer);
  }

  /** Returns what {@link #withDraft} set. */
  public Optional<String> draft() {
    return Optional.ofNullable(draft);
  }

  /**
   * Returns each adapter's source by its name, which is empty for the one that applies to every
   * answer.
   */
  public Map<String, String> adapters() {
    return adapters;
  }

  /** Returns what {@link #withMmproj} set. */
  public Optional<String> mmproj() {
    return Optional.ofNullable(mmproj);
  }

  /** Returns what {@link #withImageTokens} set. */
  public OptionalInt imageTokens() {
    return imageTokens == 0 ? OptionalInt.empty() : OptionalInt.of(imageTokens);
  }

  /** Returns what {@link #withListener} set. */
  public Listener listener() {
    return listener;
  }

  private Settings change(Consumer<Settings> edit) {
    var copy = new Settings();
    copy.device = device;
    copy.threads = threads;
    copy.context = context;
    copy.parallel = parallel;
    copy.prefixDiskMb = prefixDiskMb;
    copy.maxMemoryMb = maxMemoryMb;
    copy.reserveMb = reserveMb;
    copy.timeout = timeout;
    copy.qualityLossy = qualityLossy;
    copy.weights = weights;
    copy.exact = exact;
    copy.kv = kv;
    copy.warnCelsius = warnCelsius;
    copy.abortCelsius = abortCelsius;
    copy.tokenizer = tokenizer;
    copy.draft = draft;
    copy.mmproj = mmproj;
    copy.imageTokens = imageTokens;
    copy.adapters = adapters;
    copy.listener = listener;
    edit.accept(copy);
    return copy;
  }
}
