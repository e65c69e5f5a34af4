/** NVIDIA GPUs: one persistent kernel for a decode step, and tensor cores for a prompt. */
package dev.adder.cuda;
