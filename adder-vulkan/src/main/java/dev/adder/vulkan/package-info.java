/** Any GPU with a Vulkan driver: a recorded command buffer for each shape of batch. */
package dev.adder.vulkan;
