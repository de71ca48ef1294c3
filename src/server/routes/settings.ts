// The host's settings and credentials. No route gives a credential's value back, but for the bot's own.
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { describeCredentials, migrate, repoint } from '../../broker/credentials/uses.js'
import { tryModel } from '../../broker/trial.js'
import { HutchError } from '../../protocol/errors.js'
import { referenceSchema, variablesSchema } from '../../protocol/network-api.js'
import { inline } from '../../protocol/plain-text.js'
import { STORE_NAMES } from '../../protocol/references.js'
import {
  credentialInfoSchema,
  credentialMoveSchema,
  modelTrialSchema,
  settingChangesSchema,
  settingSchema,
  storedCredentialSchema,
} from '../../protocol/settings-api.js'
import { ownerOnly as middleware, socketOnly, withLent } from '../access.js'
import type { Core } from '../core.js'
import { answersJson, answersNothing, clientSignal, type Env, jsonBody, router } from '../http.js'

const byName = z.object({ name: z.string().max(200) })
const store = z.enum(STORE_NAMES)

/** `references` are further ones, such as those in the settings of ghosts. */
const checkSchema = z.object({ variables: variablesSchema, references: z.array(referenceSchema).default([]) })

export function settingRoutes({ settings, config, broker }: Core): OpenAPIHono<Env> {
  const { credentials } = broker
  const app = router()

  app.openapi(
    createRoute({
      method: 'get',
      path: '/settings',
      middleware,
      responses: answersJson('Each that has a value, and where that comes from.', z.array(settingSchema)),
    }),
    (c) => c.json(settings.list()),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/settings',
      summary: 'Change settings: all of them, or none',
      middleware,
      request: { body: jsonBody(settingChangesSchema) },
      responses: answersNothing,
    }),
    (c) => {
      settings.change(c.req.valid('json'))
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/models/trials',
      summary: 'Have a model answer one short request, with a key that is not kept',
      middleware,
      request: { body: jsonBody(modelTrialSchema) },
      responses: answersNothing,
    }),
    async (c) => {
      await tryModel(c.req.valid('json'), broker, clientSignal(c))
      return c.body(null, 204)
    },
  )

  const answersCredentials = answersJson('Those that are stored or referred to.', z.array(credentialInfoSchema))

  app.openapi(createRoute({ method: 'get', path: '/credentials', middleware, responses: answersCredentials }), (c) =>
    c.json(describeCredentials(credentials, config())),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/credentials/checks',
      summary: 'Try to read each credential',
      middleware,
      request: { body: jsonBody(checkSchema) },
      responses: answersCredentials,
    }),
    async (c) => {
      const problemWith = (reference: string): Promise<string | null> =>
        credentials.read(reference, withLent(c, c.req.valid('json').variables)).then(
          () => null,
          ({ message, hint }: HutchError) => `${message} ${hint}`,
        )
      const all = describeCredentials(credentials, config())
      for (const reference of c.req.valid('json').references)
        if (!all.some((info) => info.reference === reference)) all.push({ reference, storedAt: null, usedBy: [] })
      return c.json(
        await Promise.all(all.map(async (info) => ({ ...info, problem: await problemWith(info.reference) }))),
      )
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/credentials/moves',
      summary: 'Move credentials to another store, and point the settings there',
      middleware,
      request: {
        body: jsonBody(z.object({ from: z.enum([...STORE_NAMES, 'env']), to: store, variables: variablesSchema })),
      },
      responses: answersJson('What was moved.', z.array(credentialMoveSchema)),
    }),
    async (c) => c.json(await migrate({ credentials, settings, config }, c.req.valid('json'))),
  )

  app.openapi(
    createRoute({
      method: 'put',
      path: '/credentials/{name}',
      middleware,
      request: {
        params: byName,
        body: jsonBody(
          z.object({ value: z.string().trim().min(1, 'must not be empty').max(16_384), store: store.optional() }),
        ),
      },
      responses: answersJson('Where it is kept.', storedCredentialSchema),
    }),
    async (c) => {
      const [{ name }, { value, store }] = [c.req.valid('param'), c.req.valid('json')]
      const from = credentials.find(name)
      const stored = await credentials.store(name, value, store)
      // A name has one value. Given another store, it moves.
      if (!from || from === stored.reference) return c.json(stored)
      repoint(settings, config(), { from, to: stored.reference })
      const warnings = [stored.warning, (await credentials.remove(from))?.warning].filter(Boolean)
      return c.json({ ...stored, warning: warnings.join(' ') || undefined })
    },
  )

  app.openapi(
    createRoute({
      method: 'delete',
      path: '/credentials/{name}',
      middleware,
      request: { params: byName },
      responses: answersJson('Where it was kept.', storedCredentialSchema),
    }),
    async (c) => {
      const { name } = c.req.valid('param')
      const removed = await credentials.remove(name)
      if (removed) return c.json(removed)
      throw new HutchError(
        'not_found',
        `Hutch keeps no credential "${inline(name)}".`,
        '"hutch creds list" shows them.',
      )
    },
  )

  // The bot is a client, and as a service it has no variables.
  app.openapi(
    createRoute({
      ...{
        method: 'get',
        path: '/bot/token',
        middleware: socketOnly,
        summary: 'Read the credential telegram-bot-token',
      },
      responses: answersJson('Its value.', z.object({ token: z.string() })),
    }),
    async (c) => c.json({ token: await credentials.read('telegram-bot-token', {}) }),
  )

  return app
}
