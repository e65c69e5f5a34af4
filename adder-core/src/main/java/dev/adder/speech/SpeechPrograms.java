package dev.adder.speech;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.model.Whisper;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A Whisper's programs, described but not loaded. The projector also gives the keys, and the
 * decoder the queries, of the layers that follow the sound's time.
 */
record SpeechPrograms(
    Whisper whisper,
    Metadata generation,
    List<Head> timingHeads,
    Program encoder,
    Program projector,
    Program decoder) {

  /** A head of the decoder's cross-attention. */
  record Head(int layer, int index) {}

  static SpeechPrograms of(Checkpoint checkpoint) {
    var whisper = new Whisper(checkpoint);
    Metadata generation = checkpoint.sidecars().json("generation_config.json");
    Program projector = whisper.projector();
    Program decoder = whisper.decoder();
    if (projector.cacheType() != decoder.cacheType())
      throw Status.UNSUPPORTED.error(
          "%s mixes types of weights in its decoder. Save it in one type.", checkpoint.path());
    List<Head> heads = timingHeads(whisper, generation);
    return new SpeechPrograms(
        whisper,
        generation,
        heads,
        whisper.encoder(),
        projector.alsoGiving(
            heads.stream().map(head -> projector.attentions().get(head.layer).keys()).toList()),
        givingQueries(decoder, heads));
  }

  /** Returns the decoder that suits a back end best. */
  Program decoderFor(Backend backend) {
    return backend.name().equals("cpu")
        ? givingQueries(whisper.narrowedDecoder(), timingHeads)
        : decoder;
  }

  private static Program givingQueries(Program decoder, List<Head> heads) {
    List<Step.CrossAttention> steps = decoder.stepsOf(Step.CrossAttention.class);
    return decoder.alsoGiving(heads.stream().map(head -> steps.get(head.layer).queries()).toList());
  }

  static long bytes(Program program, Backend backend, Settings settings) {
    return backend.footprint(program, settings).bytes(program.maxPositions());
  }

  // Where none are listed, or those of the model that this was distilled from, the original takes
  // all of the upper half.
  private static List<Head> timingHeads(Whisper whisper, Metadata generation) {
    int count = whisper.decoderHeads().queries();
    int layers = whisper.decoderLayers();
    List<?> listed = generation.list("alignment_heads");
    List<Head> all =
        IntStream.range(0, layers * count).mapToObj(i -> new Head(i / count, i % count)).toList();
    List<Head> named =
        all.stream()
            .filter(head -> listed.contains(List.of((long) head.layer, (long) head.index)))
            .toList();
    return !named.isEmpty() && named.size() == listed.size()
        ? named
        : all.subList(layers / 2 * count, all.size());
  }
}
