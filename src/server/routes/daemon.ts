import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { modelSchema } from '../../agents/shapes/agents.js'
import { variablesNeeded } from '../../broker/credentials/uses.js'
import { describeProviders } from '../../broker/profiles.js'
import {
  type DaemonInfo,
  daemonInfoSchema,
  modelsInfoSchema,
  pruneReportSchema,
  setupReportSchema,
} from '../../protocol/api.js'
import { type Progress, progressSchema } from '../../protocol/events.js'
import { backendNameSchema } from '../../protocol/sandbox-api.js'
import { forGhostKeys, ownerOnly, withLent } from '../access.js'
import type { Core } from '../core.js'
import { answersJson, type Env, jsonBody, router } from '../http.js'
import { prune } from '../prune.js'
import { answersStream, jobOf, stream } from '../streams.js'

export interface DaemonControl {
  info(): DaemonInfo
  stop(): void
}

const forBackend = z.object({ backend: backendNameSchema.optional() })

export function daemonRoutes(core: Core, daemon: DaemonControl): OpenAPIHono<Env> {
  const { config, setup } = core
  const app = router()
  const middleware = ownerOnly

  app.openapi(
    createRoute({
      method: 'get',
      path: '/daemon',
      middleware,
      responses: answersJson('Who answers.', daemonInfoSchema),
    }),
    (c) => c.json(daemon.info()),
  )

  app.openapi(
    createRoute({
      method: 'delete',
      path: '/daemon',
      middleware,
      responses: { 202: { description: 'It is stopping.' } },
    }),
    (c) => {
      c.env.outgoing.once('close', daemon.stop)
      return c.body(null, 202)
    },
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/models',
      middleware: forGhostKeys,
      responses: answersJson(
        "The providers, and for OpenAI's clients what a response can be asked of.",
        modelsInfoSchema.extend({ object: z.literal('list'), data: z.array(modelSchema) }),
      ),
    }),
    (c) => {
      const list = { object: 'list' as const, data: core.agents.models.list(c.var.caller) }
      // It has no use for keys of its own.
      if (c.var.caller.ghostId) return c.json({ ...list, providers: [] })
      const current = config()
      return c.json({
        ...list,
        model: current.model,
        providers: describeProviders(current),
        harness: current.session.harness,
        personal: c.var.caller.key ? undefined : current.session.personal,
        variables: c.var.caller.key ? [] : variablesNeeded(current),
        lent: c.var.caller.signInId ? Object.keys(withLent(c, {})) : undefined,
      })
    },
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/setup',
      middleware,
      request: { query: forBackend },
      responses: answersJson('The state of this host.', setupReportSchema),
    }),
    async (c) => c.json(await setup.report(c.req.valid('query').backend)),
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/setup/missing-packages',
      middleware,
      request: { query: forBackend },
      responses: answersJson('The Debian packages that the next start needs.', z.array(z.string())),
    }),
    (c) => c.json(setup.missingPackages(c.req.valid('query').backend)),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/setup',
      middleware,
      request: { body: jsonBody(forBackend.extend({ probeAgain: z.boolean() })) },
      responses: answersStream('Builds what is missing.', progressSchema),
    }),
    (c) => stream<Progress>(c, (sink) => setup.prepare(c.req.valid('json'), jobOf(sink))),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/prune',
      middleware,
      request: { body: jsonBody(z.object({ all: z.boolean() })) },
      responses: answersJson('What was freed.', pruneReportSchema),
    }),
    async (c) => c.json(await prune(core, c.req.valid('json'))),
  )

  return app
}
