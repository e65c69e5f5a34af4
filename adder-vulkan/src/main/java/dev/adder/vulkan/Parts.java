package dev.adder.vulkan;

import dev.adder.program.Program;
import dev.adder.tensor.WeightFormat;
import java.util.List;

/**
 * A loaded program's plans and buffers.
 *
 * @param staging through which all passes between the host and the device
 */
record Parts(
    Program program,
    WeightFormat cacheType,
    Traits traits,
    WeightPlan weights,
    Vectors vectors,
    ArenaLayout layout,
    List<Gpu.Storage> slabs,
    Gpu.Storage arena,
    Gpu.Mapped staging) {}
