import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import { z } from 'zod'
import { describeProviders } from '../../broker/profiles.js'
import { type DaemonInfo, daemonInfoSchema, modelsInfoSchema, setupReportSchema } from '../../protocol/api.js'
import { type Progress, progressSchema } from '../../protocol/events.js'
import type { Core } from '../core.js'
import { answersJson, answersStream, type Env, jsonBody, router, stream } from '../http.js'

export interface DaemonControl {
  info(): DaemonInfo
  stop(): void
}

export function daemonRoutes({ config, setup }: Core, daemon: DaemonControl): OpenAPIHono<Env> {
  const app = router()

  app.openapi(
    createRoute({ method: 'get', path: '/daemon', responses: answersJson('Who answers.', daemonInfoSchema) }),
    (c) => c.json(daemon.info()),
  )

  app.openapi(
    createRoute({ method: 'delete', path: '/daemon', responses: { 202: { description: 'It is stopping.' } } }),
    (c) => {
      c.env.outgoing.once('close', daemon.stop)
      return c.body(null, 202)
    },
  )

  app.openapi(
    createRoute({ method: 'get', path: '/models', responses: answersJson('The providers.', modelsInfoSchema) }),
    (c) => {
      const current = config()
      return c.json({ model: current.model, providers: describeProviders(current) })
    },
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/setup',
      responses: answersJson('The state of this host.', setupReportSchema),
    }),
    async (c) => c.json(await setup.report()),
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/setup/missing-packages',
      responses: answersJson('The Debian packages that the next start needs.', z.array(z.string())),
    }),
    (c) => c.json(setup.missingPackages()),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/setup',
      request: { body: jsonBody(z.object({ probeAgain: z.boolean() })) },
      responses: answersStream('lines', 'Builds what is missing.', progressSchema),
    }),
    (c) =>
      stream<Progress>(c, 'lines', ({ send, signal }) =>
        setup.prepare(c.req.valid('json'), { signal, onProgress: (progress) => void send(progress).catch(() => {}) }),
      ),
  )

  return app
}
