const shared = {
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": "<rootDir>/bin/strip-types.js" },
  moduleNameMapper: { "^unbash$": "<rootDir>/__tests__/rig/unbash.cjs" },
  modulePathIgnorePatterns: ["<rootDir>/examples", "<rootDir>/skills", "<rootDir>/.cache"],
};

/** Each of these folders is slow or needs programs that a plain install lacks, so it has an npm script of its own. */
const extraSuites = ["agents", "install", "filters", "browser", "fleet", "hosting", "forge", "sandbox", "ecosystems"];

/** These need only Node and git too, but would double the time of `npm test`. */
const slowFolders = [
  "backends",
  "clones",
  "git",
  "publishing",
  "record",
  "roles",
  "shipping",
  "slack",
  "stress",
  "switching",
];

export default {
  coverageProvider: "v8",
  testTimeout: 180_000,
  // The tests mostly wait for child processes, so more workers than spare cores pay off.
  maxWorkers: 3,
  projects: [
    { ...shared, displayName: "unit", testMatch: ["<rootDir>/__tests__/unit/**/*.test.js"] },
    {
      ...shared,
      displayName: "main",
      testMatch: ["<rootDir>/__tests__/**/*.test.js"],
      testPathIgnorePatterns: ["unit", ...slowFolders, ...extraSuites].map((name) => `<rootDir>/__tests__/${name}/`),
    },
    { ...shared, displayName: "slow", testMatch: slowFolders.map((name) => `<rootDir>/__tests__/${name}/*.test.js`) },
    ...extraSuites.map((name) => ({
      ...shared,
      displayName: name,
      testMatch: [`<rootDir>/__tests__/${name}/*.test.js`],
    })),
  ],
};
