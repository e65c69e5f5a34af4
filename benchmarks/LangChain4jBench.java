import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.onnx.allminilml6v2.AllMiniLmL6V2EmbeddingModel;

/**
 * LangChain4j's side of retrieval.py: TEXTS. For each line that it reads, it embeds them all and
 * prints the seconds.
 */
void main(String[] args) throws IOException {
  List<TextSegment> texts =
      Files.readAllLines(Path.of(args[0])).stream().map(TextSegment::from).toList();
  var model = new AllMiniLmL6V2EmbeddingModel();
  while (IO.readln() != null) {
    long start = System.nanoTime();
    model.embedAll(texts);
    IO.println((System.nanoTime() - start) / 1e9);
  }
}
