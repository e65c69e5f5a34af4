import dev.adder.Adder;
import dev.adder.EmbeddingOptions;
import dev.adder.Model;
import dev.adder.Settings;

/**
 * The JVM's side of retrieval.py: MODEL THREADS WEIGHTS TEXTS QUERIES VECTORS. For each line that
 * it reads, "bulk", "rerank", "query" or "save", it does that work and prints the seconds.
 */
void main(String[] args) throws IOException {
  Settings settings = Settings.defaults().withDevice("cpu").withThreads(Integer.parseInt(args[1]));
  if (!args[2].equals("F32")) settings = settings.withQualityLossy(true).withWeights(args[2]);
  List<String> texts = Files.readAllLines(Path.of(args[3]));
  List<String> queries = Files.readAllLines(Path.of(args[4]));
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
                Path.of(args[5]),
                model.embed(texts, options).stream()
                    .map(each -> Arrays.toString(each.vector()))
                    .toList());
      }
      IO.println((System.nanoTime() - start) / 1e9);
    }
  }
}
