// A claim ties a name to one worker, which then keeps that name unique as any daemon does. So a claim that was left
// behind by a failure is no obstacle: whoever wants the name next is sent to the same worker.
import type { Cluster } from './cluster.js'
import { down, type Peer } from './peer.js'
import { update } from './store/store.js'

/** Longer than any spawn takes to be known to its worker's status. */
const GRACE_MS = 60 * 60_000

export const ofGhost = (name: string): string => `ghost/${name.trim().toLowerCase()}`
export const ofAgents = (project: string): string => `agents/${project}`
export const ofBuild = (project: string, template: string): string => `build/${project}/${template}`

async function peerAt(cluster: Cluster, worker: string): Promise<Peer> {
  return (await cluster.peerOf(worker)) ?? Promise.reject(down(`number ${Number.parseInt(worker, 16)}`))
}

export async function claimant(cluster: Cluster, name: string): Promise<Peer | undefined> {
  const found = await cluster.store.get('claim', name)
  return found && peerAt(cluster, found.value.worker)
}

/** For the worker that `choose` gives, unless another has the name. Writing it anew keeps a sweep from taking it meanwhile. */
export async function claim(cluster: Cluster, name: string, choose: () => Peer): Promise<Peer> {
  const made = await update(cluster.store, 'claim', name, (old) => ({
    name,
    worker: old?.worker ?? choose().prefix,
    claimedAt: Date.now(),
  }))
  return peerAt(cluster, made?.worker ?? '')
}

/** In place of any claim that there is. */
export async function reclaim(cluster: Cluster, name: string, { prefix }: Peer): Promise<void> {
  await update(cluster.store, 'claim', name, () => ({ name, worker: prefix, claimedAt: Date.now() }))
}

/** The worker of a ghost that lives or is in the trash, if there is one. */
export async function homeOf(cluster: Cluster, name: string): Promise<Peer | undefined> {
  const isThere = ({ status }: Peer): boolean =>
    status?.ghosts.some((one) => ofGhost(one.name) === ofGhost(name)) ?? false
  return cluster.up.find(isThere) ?? claimant(cluster, ofGhost(name))
}

export async function sweepClaims(cluster: Cluster): Promise<void> {
  for (const one of (await cluster.store.list(['claim'])).items) {
    if (one.kind !== 'claim' || Date.now() - one.value.claimedAt < GRACE_MS) continue
    if (one.name.startsWith('build/')) await cluster.store.remove(one)
    if (!one.name.startsWith(ofGhost(''))) continue
    const status = cluster.up.find(({ prefix }) => prefix === one.value.worker)?.status
    const names = status && [...status.ghosts.map(({ name }) => name), ...status.removedGhosts]
    if (names && !names.map(ofGhost).includes(one.name)) await cluster.store.remove(one)
  }
}
