/** Decodes image files. It has no API of its own: see {@link dev.adder.Image}. */
@NullMarked
package dev.adder.image;

import org.jspecify.annotations.NullMarked;
