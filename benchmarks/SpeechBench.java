import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Settings;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;

/**
 * The JVM's side of speech_gpu.py: MODEL DEVICE SAMPLES CLIPS TOKENS. For each line that it reads,
 * it transcribes the floats of SAMPLES that many times, and prints the seconds.
 */
void main(String[] args) throws IOException {
  byte[] bytes = Files.readAllBytes(Path.of(args[2]));
  float[] samples = new float[bytes.length / 4];
  ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(samples);
  var options = TranscriptionOptions.defaults().withLanguage("en");
  int clips = Integer.parseInt(args[3]);
  try (Model model = Adder.load(args[0], Settings.defaults().withDevice(args[1]))) {
    while (IO.readln() != null) {
      long start = System.nanoTime();
      List<Transcript> all =
          Collections.nCopies(clips, samples).stream()
              .gather(Gatherers.mapConcurrent(128, clip -> model.transcribe(clip, options)))
              .toList();
      double seconds = (System.nanoTime() - start) / 1e9;
      for (Transcript each : all) {
        if (!each.text().strip().equals(args[4]))
          throw new IllegalStateException("Another text: " + each);
      }
      IO.println(seconds);
    }
  }
}
