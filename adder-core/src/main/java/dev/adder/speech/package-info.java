/** Whisper on its devices: sound in, timed text out. */
@NullMarked
package dev.adder.speech;

import org.jspecify.annotations.NullMarked;
