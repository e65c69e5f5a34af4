import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Sampling;
import dev.adder.Settings;

/** The library's side of spark.py: MODEL THREADS TOKENS TEXTS ANSWERS. Prints the seconds. */
void main(String[] args) throws IOException {
  Settings settings =
      Settings.defaults().withDevice("cpu").withExact(true).withThreads(Integer.parseInt(args[1]));
  Sampling sampling = Sampling.defaults().withMaxTokens(Integer.parseInt(args[2]));
  List<String> texts = Files.readAllLines(Path.of(args[3]));
  try (Model model = Adder.load(args[0], settings)) {
    Stream<Request> requests =
        IntStream.range(0, texts.size())
            .mapToObj(id -> Request.continuing(texts.get(id)).withSampling(sampling.withSeed(id)));
    long start = System.nanoTime();
    List<String> answers = model.answerAll(requests).map(Response::text).toList();
    IO.println((System.nanoTime() - start) / 1e9);
    Files.writeString(Path.of(args[4]), String.join("\0", answers));
  }
}
