import { expect, test } from 'vitest'
import { backoffMs } from '../../src/agents/webhooks/deliveries.js'
import { routeTo } from '../../src/agents/webhooks/post.js'

/** Nothing is dialled or looked up: a name means the addresses that the test gives it. */
const brokerWith = (addresses: string[], connectivity = 'direct') => ({
  config: () => ({ connectivity }),
  audit: { record() {} },
  outbound: { resolve: async () => addresses, proxyFor() {} },
  ownPorts: new Set([4882]),
})

test.each([
  ['https://hooks.test', ['93.184.216.34'], false, 'allowed'],
  ['http://hooks.test', ['93.184.216.34'], false, 'not HTTPS'],
  ['https://hooks.test', ['93.184.216.34', '10.0.0.1'], false, 'private'],
  ['https://0x7f.1', ['127.0.0.1'], false, 'private'],
  ['https://hooks.test', ['::ffff:169.254.1.1'], false, 'private'],
  ['http://hooks.test', ['10.0.0.1'], true, 'allowed'],
  ['http://169.254.1.1', ['169.254.1.1'], true, 'link-local'],
  ['http://localhost:4882', ['127.0.0.1'], true, 'own ports'],
])('%s at %j, with private hosts %s: %s', async (url, addresses, reachesPrivateHosts, outcome) => {
  const route = routeTo({ url, project: 'p', reachesPrivateHosts }, brokerWith(addresses))
  expect(await route.then(() => 'allowed', String)).toContain(outcome)
})

test('offline, nothing is posted', async () => {
  const address = { url: 'https://hooks.test', project: 'p', reachesPrivateHosts: true }
  await expect(routeTo(address, brokerWith([], 'offline'))).rejects.toThrow('offline')
})

test('the wait between tries grows to an hour', () => {
  expect([1, 2, 3, 7, 1000].map(backoffMs)).toEqual([1000, 4000, 16_000, 3_600_000, 3_600_000])
})
