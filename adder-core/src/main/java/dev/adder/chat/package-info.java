/** Text in and out of an engine: chats, tools, reasoning, sessions and embeddings. */
package dev.adder.chat;
