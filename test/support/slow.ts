/** For a test that takes too long for `npm test`, which reports it as skipped. `npm run test:all` runs it. */
export const SLOW = { tags: ['slow'] }
