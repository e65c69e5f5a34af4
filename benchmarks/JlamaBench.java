import com.github.tjake.jlama.model.AbstractModel;
import com.github.tjake.jlama.model.ModelSupport;
import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.tensor.KvBufferCache;
import java.io.File;
import java.util.Locale;
import java.util.Optional;
import java.util.SplittableRandom;

/** Times Jlama for jvm.py, which has the arguments: FOLDER THREADS PROMPT DECODE. */
final class JlamaBench {
  private static final int WARM_UPS = 3;

  public static void main(String[] args) {
    Optional<Integer> threads = Optional.of(Integer.parseInt(args[1]));
    AbstractModel model =
        ModelSupport.loadModel(
            new File(args[0]), null, DType.F32, DType.I8, Optional.empty(), threads);
    int prompt = Integer.parseInt(args[2]);
    int decode = Integer.parseInt(args[3]);
    for (int i = 0; i < WARM_UPS; i++) {
      speed(model, prompt, prompt);
      speed(model, decode, 1);
    }
    System.out.printf(Locale.ROOT, "| pp%d | %.2f |%n", prompt, speed(model, prompt, prompt));
    System.out.printf(Locale.ROOT, "| tg%d | %.2f |%n", decode, speed(model, decode, 1));
    System.exit(0);
  }

  private static double speed(AbstractModel model, int tokens, int atOnce) {
    int vocabulary = model.getConfig().vocabularySize;
    var random = new SplittableRandom(1);
    var cache = new KvBufferCache(model).getEphemeralKvBuffer();
    var logits = model.makeDenseTensor(vocabulary);
    long start = System.nanoTime();
    for (int at = 0; at < tokens; at += atOnce) {
      int[] ids = random.ints(atOnce, 0, vocabulary).toArray();
      try (var rows =
          atOnce == 1
              ? model.forward(ids[0], at, cache, Optional.empty())
              : model.batchForward(ids, at, cache)) {
        model.sample(rows.slice(rows.shape().first() - 1), 0, 0, logits);
      }
    }
    return tokens * 1e9 / (System.nanoTime() - start);
  }
}
