package dev.adder;

import java.time.Duration;
import java.util.List;

/**
 * What was said in a recording. Only Adder implements this interface, and later releases add
 * methods to it.
 */
public interface Transcript {
  /** Returns all the text, which is empty if there was no speech. */
  String text();

  /**
   * Returns the code of the language that was spoken, such as "en"; or "" if none was named or
   * heard.
   */
  String language();

  /** Returns the recording's length. */
  Duration duration();

  /** Returns the text in order, about a sentence at a time. */
  List<Segment> segments();

  /** Returns the segments as SubRip subtitles. */
  String srt();

  /** Returns the segments as WebVTT subtitles. */
  String vtt();

  /**
   * Some text, and when it was said. Its scores are those of all that was decoded with it, up to 30
   * seconds.
   */
  interface Segment {
    /** Returns the time from the recording's start. */
    Duration start();

    /** Returns the time at which it ends. */
    Duration end();

    /** Returns the text, with the space before it if its language has one. */
    String text();

    /** Returns its words if {@link TranscriptionOptions#withWords} asked for them, or else none. */
    List<Word> words();

    /** Returns its tokens, with those of its timestamps. */
    List<Integer> tokens();

    /**
     * Returns the temperature that it was drawn at, which rises when a try loops or is unlikely.
     */
    double temperature();

    /** Returns the mean log probability of the tokens. Under -1, the model was guessing. */
    double logProbability();

    /** Returns how many times shorter zlib makes the text. Over 2.4, it repeats itself. */
    double compressionRatio();

    /** Returns the model's probability that there was no speech. */
    double noSpeechProbability();
  }

  /** A word with its punctuation, or a character of a language that has no spaces. */
  interface Word {
    /** Returns the time from the recording's start. */
    Duration start();

    /** Returns the time at which it ends. */
    Duration end();

    /** Returns the text, without spaces around it. */
    String text();
  }
}
