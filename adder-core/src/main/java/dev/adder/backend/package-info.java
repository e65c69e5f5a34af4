/** What the engine asks of a back end. A back end knows no architecture. */
package dev.adder.backend;
