import dev.adder.Adder;
import dev.adder.EmbeddingOptions;
import dev.adder.Model;
import dev.adder.Settings;

/**
 * The JVM's side of retrieval.py: MODEL DEVICE THREADS WEIGHTS TEXTS QUERIES VECTORS, with "-" for
 * the weights as they are. For each line that it reads, "bulk", "rerank", "query" or "save", it
 * does that work and prints the seconds.
 */
void main(String[] args) throws IOException {
  Settings settings =
      Settings.defaults().withDevice(args[1]).withThreads(Integer.parseInt(args[2]));
  if (!args[3].equals("-")) settings = settings.withQualityLossy(true).withWeights(args[3]);
  List<String> texts = Files.readAllLines(Path.of(args[4]));
  List<String> queries = Files.readAllLines(Path.of(args[5]));
  var options = EmbeddingOptions.defaults().withTruncate(true);
  try (Model model = Adder.load(args[0], settings)) {
    for (String work = IO.readln(); work != null; work = IO.readln()) {
      long start = System.nanoTime();
      switch (work) {
        case "bulk" -> model.embed(texts, options);
        case "rerank" -> model.rerank(queries.getFirst(), texts);
        case "query" -> queries.forEach(model::embed);
        default ->
            Files.write(
                Path.of(args[6]),
                model.embed(texts, options).stream()
                    .limit(1000)
                    .map(each -> Arrays.toString(each.vector()))
                    .toList());
      }
      IO.println((System.nanoTime() - start) / 1e9);
    }
  }
}
