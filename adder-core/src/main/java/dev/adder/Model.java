package dev.adder;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * A loaded model. Threads may share it, virtual ones too; their answers are computed in one batch.
 * Only Adder implements this interface, and later releases add methods to it.
 */
public interface Model extends AutoCloseable {
  /** Starts a conversation in the model's own chat format. */
  Chat chat();

  /** Starts a conversation with a system message. */
  Chat chat(String system);

  /** Continues plain text, with no chat template. Pieces are computed just ahead of the reader. */
  Stream<String> complete(String prompt, Sampling sampling);

  /**
   * Starts the answer to a request, and returns at once.
   *
   * @throws AdderException if the request is wrong, or too long for the context
   */
  Response answer(Request request);

  /**
   * Answers many requests together, and gives the ended responses in the same order. Requests are
   * taken only a little ahead of the reader, so there may be any number. One that fails stops no
   * other: its response throws when it is read.
   */
  Stream<Response> answerAll(Stream<Request> requests);

  /** Turns a text into a vector. The model must be an encoder. */
  default Embedding embed(String text) {
    return embed(List.of(text)).getFirst();
  }

  /**
   * Turns texts into vectors, in batches that other threads' texts share. A text longer than {@link
   * #context} is read in windows, and gets the mean of their vectors, weighted by length.
   */
  List<Embedding> embed(List<String> texts);

  /** Turns texts into vectors, with options. */
  List<Embedding> embed(List<String> texts, EmbeddingOptions options);

  /**
   * Turns any number of texts into vectors, in the same order. Texts are taken only a little ahead
   * of the reader, and closing the stream closes theirs.
   */
  Stream<Embedding> embedAll(Stream<String> texts, EmbeddingOptions options);

  /**
   * Scores documents against a query, and returns them best first. The model must be a reranker. A
   * document longer than {@link #context} gets the score of its best window.
   */
  List<Ranked> rerank(String query, List<String> documents);

  /**
   * Turns the speech in a file into text. The model must be a Whisper, and ffmpeg must be
   * installed.
   */
  default Transcript transcribe(Path recording) {
    return transcribe(recording, TranscriptionOptions.defaults());
  }

  /**
   * Does the same with options. Other threads' recordings share its batches, and an interrupt ends
   * it.
   */
  Transcript transcribe(Path recording, TranscriptionOptions options);

  /** Does the same for a file's bytes. */
  Transcript transcribe(byte[] recording, TranscriptionOptions options);

  /**
   * Does the same for one channel of 16,000 samples a second, from -1 to 1. This needs no ffmpeg.
   */
  Transcript transcribe(float[] samples, TranscriptionOptions options);

  /**
   * Returns the most tokens that a prompt and its answer can have together, or that an encoder
   * reads at once.
   */
  int context();

  /** Says whether messages may hold an {@link Image}. */
  default boolean sees() {
    return false;
  }

  /**
   * Counts the tokens of a request's prompt, with its template, tools and schema, even if the
   * context has no room for them.
   */
  int countTokens(Request request);

  /**
   * Returns the model under an adapter that {@link Settings#withAdapter(String, String)} named. The
   * two share their weights and their batch, and closing either closes both.
   */
  Model withAdapter(String name);

  /** Frees the model's memory. An answer in progress ends with {@link Status#CANCELLED}. */
  @Override
  void close();
}
