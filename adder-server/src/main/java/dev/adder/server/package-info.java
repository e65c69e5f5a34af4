/** The HTTP server behind {@code adder serve}. It is no part of the library's API. */
package dev.adder.server;
