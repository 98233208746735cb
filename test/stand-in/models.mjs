// What each model accepts. Kept apart from the product's own table, so that a mistake in that one shows.
const current = {
  thinking: ['adaptive'],
  hasEffort: true,
  forcesTools: false,
  window: 1_000_000,
  maxTokens: 128_000,
};
const older = { ...current, thinking: ['adaptive', 'disabled'], forcesTools: true };

export const MODELS = {
  'claude-opus-5-6': current,
  'claude-sonnet-5-6': current,
  'claude-fable-5-2': current,
  'claude-opus-5-5': current,
  'claude-sonnet-5-5': { ...current, thinking: ['adaptive', 'between_tools'] },
  'claude-haiku-5-5': older,
  'claude-opus-5': older,
  'claude-haiku-4-5': {
    ...older,
    thinking: ['enabled', 'disabled'],
    hasEffort: false,
    window: 200_000,
    maxTokens: 64_000,
  },
  // A model that the product has never heard of.
  'scripted-demo': current,
};
