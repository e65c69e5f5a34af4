/** Architectures: each turns a checkpoint into a program, and knows no device. */
package dev.adder.model;
