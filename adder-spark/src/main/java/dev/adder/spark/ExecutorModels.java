package dev.adder.spark;

import dev.adder.Adder;
import dev.adder.AdderException;
import dev.adder.Model;
import dev.adder.Settings;
import dev.adder.Status;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.TaskCompletionListener;

/** The models of this process, which its tasks share and which outlive them. */
final class ExecutorModels {
  private record Key(String model, Map<String, String> options, String device) {}

  private record Loaded(Model model, Set<TaskContext> tasks) {}

  private static final Map<Key, Loaded> LOADED = new HashMap<>();

  private ExecutorModels() {}

  /** Returns a job's model, which stays loaded at least until the task ends. */
  static synchronized Model lend(Job job, TaskContext task) {
    Settings settings = settings(job.options(), task.resourcesJMap(), SparkEnv.get().conf());
    var key = new Key(job.model(), job.options().loading(), settings.device());
    Loaded loaded = LOADED.get(key);
    if (loaded == null) {
      loaded = new Loaded(load(job.model(), settings), ConcurrentHashMap.newKeySet());
      LOADED.put(key, loaded);
    }
    Set<TaskContext> tasks = loaded.tasks;
    tasks.add(task);
    task.addTaskCompletionListener((TaskCompletionListener) tasks::remove);
    return loaded.model;
  }

  /** Keeps to the cores and the GPU that Spark assigned. On a cluster, other GPUs are not ours. */
  static Settings settings(
      Options options, Map<String, ResourceInformation> resources, SparkConf conf) {
    boolean local = conf.get("spark.master", "local").matches("local(\\[.*])?");
    Settings settings = Settings.defaults().withDevice(local ? "auto" : "cpu");
    if (conf.contains("spark.executor.cores") && !local)
      settings = settings.withThreads(conf.getInt("spark.executor.cores", 1));
    settings = options.settings(settings);
    ResourceInformation gpu = resources.get("gpu");
    if (gpu == null || gpu.addresses().length == 0) return settings;
    String kind = options.given().containsKey("device") ? settings.device() : "auto";
    if (!List.of("auto", "cuda", "vulkan").contains(kind)) return settings;
    return settings.withDevice((kind.equals("vulkan") ? "vulkan:" : "cuda:") + gpu.addresses()[0]);
  }

  private static Model load(String name, Settings settings) {
    try {
      return Adder.load(name, settings);
    } catch (AdderException e) {
      if (e.status() != Status.OUT_OF_MEMORY || !closeIdle()) throw e;
      return Adder.load(name, settings);
    }
  }

  private static boolean closeIdle() {
    List<Loaded> idle = LOADED.values().stream().filter(loaded -> loaded.tasks.isEmpty()).toList();
    idle.forEach(loaded -> loaded.model.close());
    return LOADED.values().removeAll(idle);
  }
}
