/** What the editor keeps and does for MCP servers. Its browser follows each link to the end. */
export function userInMemory() {
  const [secrets, choices] = [new Map(), new Map()];
  return {
    stored: secrets,
    secrets: {
      get: async (key) => secrets.get(key),
      store: async (key, value) => void secrets.set(key, value),
      delete: async (key) => void secrets.delete(key),
    },
    choices: {
      get: (key, fallback) => choices.get(key) ?? fallback,
      update: async (key, value) => void choices.set(key, value),
    },
    ask: async () => undefined,
    openBrowser: (url) => fetch(url),
  };
}
