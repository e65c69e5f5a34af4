// The last part of choosing a token, as Sampler.java does it.
#pragma once
#include "common.cuh"

struct Choice {
  CHOICE_FIELDS;
};

// Takes the candidates' weights in falling order, and returns the place of the one that is drawn.
INLINE int draw(const float* weights, int candidates, const Choice& choice) {
  int count = min(candidates, choice.top_k), kept = 1, chosen = 0;
  float total = 0, mass = 1;
  for (int i = 0; i < count; i++) total += weights[i];
  while (kept < count && mass < choice.top_p * total && weights[kept] >= choice.min_p)
    mass += weights[kept++];
  float left = choice.random * mass;
  while (chosen < kept - 1 && left >= weights[chosen]) left -= weights[chosen++];
  return chosen;
}

// As Choice.java has it.
INLINE float random_number(const Choice& choice, uint32_t key, int attempt, int round) {
  if (attempt == 0 && round == 0) return choice.random;
  uint32_t bits = key + ((attempt << 16) + round) * 0x9e3779b9;
  bits = (bits ^ bits >> 16) * 0x85ebca6b;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35;
  return ((bits ^ bits >> 16) >> 8) * 0x1p-24f;
}
