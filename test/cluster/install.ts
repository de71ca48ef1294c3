// Installs Hutch as an owner would, and says how to reach it.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../../scripts/image/places.js'
import { NODE } from './node.js'
import { apply, kubectl } from './programs.js'

export const WORKERS = 'statefulset/hutch-worker'
export const GATEWAY = 'deployment/hutch-gateway'

const ROLLOUT_MS = 600_000

export const worker = (ordinal: number): string => `pod/hutch-worker-${ordinal}`

export const field = (object: string, path: string): Promise<string> => kubectl('get', object, `-ojsonpath={${path}}`)

/** Gives up as soon as a container has had to restart. */
export async function rolledOut(object: string): Promise<void> {
  for (const end = Date.now() + ROLLOUT_MS; ; ) {
    const failure = await kubectl('rollout', 'status', object, '--timeout=10s').then(
      () => undefined,
      (error) => error,
    )
    assert.doesNotMatch(await field('pods', '..restartCount'), /[1-9]/, 'A container has restarted.')
    if (!failure) return
    if (Date.now() > end) throw failure
  }
}

/** What a cluster's storage class would provide on demand. */
export async function provideVolumes(count: number): Promise<void> {
  const here = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [NODE] }] }
  for (let index = 0; index < count; index++) {
    const path = `/var/lib/volumes/${index}`
    mkdirSync(path, { recursive: true })
    await apply({
      ...{ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: `volume-${index}` } },
      spec: {
        capacity: { storage: '100Gi' },
        accessModes: ['ReadWriteOnce'],
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms: [here] } },
      },
    })
  }
}

/** Returns the URL of the gateway's Service. */
export async function install(): Promise<string> {
  await kubectl('apply', '--warnings-as-errors', '-k', join(ROOT, 'test/cluster/overlay'))
  const secret = randomBytes(32).toString('hex')
  await kubectl('create', 'secret', 'generic', 'hutch-cluster', `--from-literal=secret=${secret}`)
  for (const object of [GATEWAY, WORKERS]) await rolledOut(object)
  return `http://${await field('service/hutch-gateway', '.spec.clusterIP')}:4882`
}

/** For whoever has to find out why a step failed. */
export async function describeCluster(): Promise<string> {
  const logs = ['logs', '-l', 'app.kubernetes.io/name=hutch', '--all-containers', '--prefix', '--ignore-errors']
  const questions = [
    ['get', 'pods,pvc'],
    ['events', '--types=Warning'],
    [...logs, '--tail=25'],
  ]
  return (await Promise.all(questions.map((args) => kubectl(...args).catch(String)))).join('\n\n')
}
