import { defineConfig } from 'vitest/config'

/** The one contract suite runs on each of these. test/support/target.ts says what they are. */
const TARGETS = ['vm', 'namespace', 'namespace-single']

export default defineConfig({
  test: {
    setupFiles: ['test/support/environment.ts'],
    maxWorkers: 2,
    // These only end a hang. Speed is measured by `npm run bench`, never here.
    testTimeout: 240_000,
    hookTimeout: 240_000,
    expect: { poll: { timeout: 90_000, interval: 100 } },
    projects: [
      { extends: true, test: { name: 'main', include: ['test/{unit,vm,namespace}/*.test.ts'] } },
      ...TARGETS.map((target) => ({
        extends: true,
        test: {
          name: target,
          include: ['test/contract/*.test.ts'],
          provide: { target },
          globalSetup: target === 'vm' ? [] : ['test/support/unprivileged.ts'],
        },
      })),
    ],
  },
})
