import { defineConfig } from 'vitest/config'

/** The one contract suite runs on each of these. test/support/target.ts says what they are. */
const TARGETS = ['vm', 'namespace', 'namespace-single']

export default defineConfig({
  test: {
    setupFiles: ['test/support/environment.ts'],
    // One more than the cores of a small machine, since many tests spend their time waiting.
    maxWorkers: 3,
    // These only end a hang. Speed is measured by `npm run bench`, never here.
    testTimeout: 240_000,
    hookTimeout: 240_000,
    expect: { poll: { timeout: 90_000, interval: 100 } },
    projects: [
      { extends: true, test: { name: 'main', include: ['test/{unit,vm,namespace}/*.test.ts'] } },
      // Each of these builds a large image of its own, and so they have a command of their own.
      ...(process.env.npm_lifecycle_event === 'test:slow'
        ? [{ extends: true, test: { name: 'slow', include: ['test/slow/*.test.ts'] } }]
        : []),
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
