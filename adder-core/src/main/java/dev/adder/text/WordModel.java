package dev.adder.text;

import java.util.function.IntConsumer;

/** Turns one word, as the stages left it, into tokens. */
interface WordModel {
  void encode(String word, IntConsumer out);
}
