import { HutchError } from '../protocol/errors.js'

const COLLECTIONS = { sandbox: 'sandboxes', session: 'sessions' }

/** An id from outside is checked before it becomes a part of a path. */
export function routeOf(kind: keyof typeof COLLECTIONS, id: string): string {
  if (typeof id !== 'string')
    throw new HutchError('invalid_argument', `The ${kind}'s id is not a string.`, 'Pass its id.')
  if (/^\w{1,100}$/.test(id.trim())) return `/${COLLECTIONS[kind]}/${id.trim()}`
  throw new HutchError('not_found', `${JSON.stringify(id)} is not a ${kind}'s id.`, `"hutch ${kind} list" shows them.`)
}
