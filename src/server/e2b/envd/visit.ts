// A request into a sandbox: which one, on whose behalf, and as which of its users.
import type { Context } from 'hono'
import * as z from 'zod'
import type { AtPath } from '../../../protocol/file-schemas.js'
import type { Offer } from '../../../protocol/offers.js'
import { guestPathSchema, userSchema, withoutNul } from '../../../protocol/schemas.js'
import { requireIsolation } from '../../../sandboxes/factory.js'
import { requireOffer } from '../../../sandboxes/offers.js'
import { PAUSED, type Sandbox } from '../../../sandboxes/sandbox.js'
import { type Caller, type Env, validated } from '../../http.js'
import type { Adapter } from '../adapter.js'
import { resume } from '../control/lifecycle.js'
import { nextLifeOf } from '../control/sandboxes.js'
import { resolvePath } from './paths.js'

export type Inside = Env & { Variables: { sandbox: Sandbox } }
export type Visit = Context<Inside>

/** Protobuf leaves an empty one out. */
export const pathSchema = withoutNul(4000).default('')

/** Traffic wakes a paused sandbox only if its program asked for that. */
export async function enter(
  adapter: Adapter,
  sandbox: Sandbox,
  caller: Caller,
  { wakes = true } = {},
): Promise<Sandbox> {
  requireIsolation(caller, sandbox.record.isolation)
  // A pause that is under way ends first.
  if (!(await sandbox.alone(async () => sandbox.record.paused))) return sandbox
  if (!wakes || !adapter.notes.of(sandbox).autoResumes) throw PAUSED
  adapter.sandboxes.setLifetime(sandbox, nextLifeOf(sandbox))
  await resume(adapter, sandbox)
  return sandbox
}

/** The sandbox, if it has one of these capabilities. */
export function offering(c: Visit, ...needs: Offer[]): Sandbox {
  requireOffer(c.var.sandbox.record, needs)
  return c.var.sandbox
}

/** The name of a Basic login, or the query's. */
export function userOf(c: Visit): string | undefined {
  const [, login = ''] = /^basic +(\S+)$/i.exec(c.req.header('authorization') ?? '') ?? []
  const username = c.req.query('username') || Buffer.from(login, 'base64').toString().split(':')[0] || undefined
  validated(z.object({ username: userSchema.optional() }), { username })
  if ((username ?? 'user') !== 'user') c.var.sandbox.require('users')
  return username
}

/** E2B does a file operation as root, and gives what that makes to the user. */
export function placeOf(c: Visit, path: string): { at: AtPath; owner: string | undefined } {
  const [user, { backend, record }] = [userOf(c), c.var.sandbox]
  const full = validated(guestPathSchema, resolvePath(path, user))
  if (!backend.capabilities().includes('users')) return { at: { path: full }, owner: undefined }
  return { at: { path: full, user: 'root' }, owner: user ?? record.user ?? 'user' }
}
