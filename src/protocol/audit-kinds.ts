// Apart from the schemas, so that the CLI can list them without loading zod.
export const AUDIT_KINDS = ['model', 'mcp', 'connection', 'secret', 'approval', 'apply', 'grant'] as const
