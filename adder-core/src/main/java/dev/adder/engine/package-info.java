/** Sequences, pages, sampling and chat, over any back end. */
package dev.adder.engine;
