import * as z from 'zod'

export const EVENT_TYPES = [
  'agent.session.created',
  'agent.session.in_progress',
  'agent.session.action_required',
  'agent.session.idle',
  'agent.session.failed',
  'response.completed',
  'response.failed',
  'response.cancelled',
] as const
export type EventType = (typeof EVENT_TYPES)[number]

export const eventTypeSchema = z.enum(EVENT_TYPES)

export const endpointRequestSchema = z.strictObject({
  name: z.string().min(1).max(256),
  url: z
    .url({ protocol: /^https?$/, error: 'must be an http or https URL' })
    .max(2048)
    .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), 'must hold no login'),
  event_types: z.array(eventTypeSchema).min(1).max(100),
})
export type EndpointRequest = z.output<typeof endpointRequestSchema>

export const endpointSchema = z.object({
  id: z.string(),
  object: z.literal('webhook_endpoint'),
  ...{ name: z.string(), url: z.string(), event_types: z.array(eventTypeSchema), signing_secret_hint: z.string() },
  ...{ created_at: z.number(), updated_at: z.number() },
})
