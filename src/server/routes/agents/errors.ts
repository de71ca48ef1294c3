// Errors in OpenAI's shape. They keep Hutch's code and hint, so that Hutch's own clients can read them too.
import type { Context } from 'hono'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import * as z from 'zod'
import { paramOf, refusal, sentenceOf } from '../../../agents/refusals.js'
import { type ErrorCode, type HutchError, httpStatusOf } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import { errorSchema } from '../../../protocol/schemas.js'

/** Where Hutch's own status would mislead such a client, which takes a 401 to be about its own key. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  ...{ unsupported: 400, key_missing: 400, key_refused: 502, build_failed: 400 },
  ...{ quota_exceeded: 429, budget_exceeded: 429 },
}

const TYPES: Record<number, string> = { 401: 'authentication_error', 403: 'permission_error', 429: 'rate_limit_error' }

/** Told nothing, such a client repeats every 409, 429 and 5xx, and would so run a turn that has failed again. */
const PASSING: ErrorCode[] = ['rate_limited', 'host_full', 'busy']

export const openAiErrorSchema = errorSchema.extend({ type: z.string(), param: z.string().nullable() })

const SERVED = /^\/v1\/(agents|responses|webhook_endpoints|webhook_event_types|models(?!\/trials$))(\/|$)/

/** Parts of OpenAI's API that its clients try beside those, each with what to do here. */
const ELSEWHERE = new Map([
  ['chat', 'Use POST /v1/responses.'],
  ['completions', 'Use POST /v1/responses.'],
  ['conversations', 'Give a response its previous_response_id.'],
  ['files', "Send a file as a data: URL, or among the inline files of a session's environment."],
  ['vaults', "Credentials stay on the daemon's host."],
])

const adviceFor = (path: string): string | undefined => ELSEWHERE.get(/^\/v1\/([^/]+)/.exec(path)?.[1] ?? '')

export const speaksOpenAi = (path: string): boolean => SERVED.test(path) || adviceFor(path) !== undefined

/** For a path that speaks OpenAI's language and has no route. */
export const hintForMissing = (path: string): string =>
  adviceFor(path) ?? 'GET /v1/openapi.json lists those that Hutch has.'

export function openAiError(
  c: Context,
  error: HutchError,
  status = STATUSES[error.code] ?? httpStatusOf(error.code),
): Response {
  const type = TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'server_error')
  // Hutch's own clients call this one too, and show the hint by themselves.
  const message = c.req.path === '/v1/models' ? error.message : sentenceOf(error)
  const body = { error: { ...error.toJSON(), message, type, param: paramOf(error) } }
  return c.json(body, status as ContentfulStatusCode, { 'x-should-retry': `${PASSING.includes(error.code)}` })
}

/**
 * Names the first field that is wrong, as `agent.tools[0].type`. An unsupported one comes before all, since it may have
 * been given in the place of one that is missing.
 */
export function refusalOf(issues: z.core.$ZodIssue[], above: PropertyKey[] = []): HutchError {
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]
  const path = [...above, ...(issue?.path ?? [])]
  if (issue?.code === 'invalid_union') {
    // Of a string or a list, only the one that the value is has anything to say.
    const fitting = issue.errors.find(([first]) => first?.code !== 'invalid_type' || first.path.length > 0)
    if (fitting) return refusalOf(fitting, path)
  }
  const isUnknown = issue?.code === 'unrecognized_keys'
  const steps = isUnknown ? [...path, issue.keys[0] ?? ''] : path
  const name = steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('')
  const param = inline(name.replace(/^\./, '').slice(0, 300).toWellFormed())
  if (isUnknown) return refusal(param, `${param} is not supported.`, 'Leave it out.', 'unsupported')
  const problem = (issue?.code === 'invalid_key' ? issue.issues[0] : issue)?.message
  return refusal(param, `${param || 'The request'}: ${inline(problem ?? '')}.`, '')
}
