/** Reading and writing files: text, JSON, mappings, and errors that name the remedy. */
package dev.adder.io;
