// Which worker gets new work.
import type { NamedImage } from '../protocol/cluster-api.js'
import { HutchError } from '../protocol/errors.js'
import { sha256 } from '../store/blobs.js'
import { has } from './images.js'
import type { Peer } from './peer.js'

/** What one more sandbox is taken to add to a worker's load, until its status says. */
const SHARE = 1 / 128

/** Having the template is worth this much load. Past that, it is copied to a worker that has less to do. */
const HEAD_START = 0.5

export interface Wish {
  template?: NamedImage | undefined
  /** Requests with the same one go to the same worker. */
  idempotencyKey?: string | undefined
}

export function choose(peers: Peer[], { template, idempotencyKey }: Wish = {}): Peer {
  const costOf = (peer: Peer): number =>
    (idempotencyKey
      ? Number.parseInt(sha256(idempotencyKey + peer.prefix).slice(0, 6), 16) / 2 ** 26
      : (peer.status?.load ?? 1) + peer.placed * SHARE) +
    (template && !has(peer, template) ? HEAD_START : 0) +
    (peer.status?.hasRoom ? 0 : 10)
  // Where all are full, the one that is chosen waits a little for room, and then says what it lacks.
  const [best] = peers.toSorted((a, b) => costOf(a) - costOf(b))
  if (best) return best
  throw new HutchError('daemon_unavailable', 'No worker is up.', 'Try again shortly.')
}

/** Where a project's templates are built: the worker that has the most of them, since each may be built on the others. */
export function builderAmong(peers: Peer[], templates: NamedImage[], project: string): Peer {
  const countOf = (peer: Peer): number => templates.filter((one) => has(peer, one)).length
  const most = Math.max(...peers.map(countOf))
  return choose(
    peers.filter((peer) => countOf(peer) === most),
    { idempotencyKey: project },
  )
}
