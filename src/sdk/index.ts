export type { CheckpointInfo, SessionInfo } from '../protocol/api.js'
export type { AuditEntry } from '../protocol/audit-api.js'
export type { Budget, Spending } from '../protocol/budget-api.js'
export type { CodeContext, CodeError, Language } from '../protocol/code-schemas.js'
export type { CommandInfo, SignalName, TerminalSize } from '../protocol/command-schemas.js'
export type { Diff, FileChange, FileVersion } from '../protocol/diff-api.js'
export { type ErrorCode, HutchError } from '../protocol/errors.js'
export type { Artifact, Progress, SessionEvent, Usage } from '../protocol/events.js'
export type { FileEntry, FileEvent, SearchResult, TransferResult } from '../protocol/file-schemas.js'
export type { News } from '../protocol/ghosts/feed-api.js'
export type {
  GhostInfo,
  GhostMessage,
  GhostSession,
  PendingApproval,
  Reloaded,
  RemovedGhost,
  Upgraded,
} from '../protocol/ghosts/ghost-api.js'
export type { Mail } from '../protocol/ghosts/mail-api.js'
export type { NewSchedule, Schedule, ScheduleRun, Timing } from '../protocol/ghosts/schedule-api.js'
export type { GhostSettings, SettingsChange } from '../protocol/ghosts/settings.js'
export type {
  Committed,
  Merged,
  Saved,
  SearchHit,
  VaultCommit,
  VaultDiff,
  VaultFile,
} from '../protocol/ghosts/vault-api.js'
export type { NetworkInfo, Refusal } from '../protocol/network-api.js'
export type { Offer, Offering } from '../protocol/offers.js'
export type { KeyInfo, NewKey } from '../protocol/project-api.js'
export type {
  BackendInfo,
  BackendName,
  Capability,
  Metrics,
  SandboxInfo,
  SnapshotInfo,
} from '../protocol/sandbox-api.js'
export type { HarnessName } from '../protocol/sandbox-names.js'
export type { LeftOut } from '../protocol/schemas.js'
export type { SyncResult } from '../protocol/sync-api.js'
export type { BuildResult, Service, SetUp, TemplateInfo } from '../protocol/template-api.js'
export type { CommandRules, Delivery, HarnessInfo, QueuedMessage } from '../protocol/turn-api.js'
export type { ApprovalRequest, HostAnswer, HostRequest } from './approvals.js'
export type { Attachment } from './attachments.js'
export { type AuditOptions, audit } from './audit.js'
export { folderRules, setFolderRule } from './command-rules.js'
export type { ConnectionOptions } from './endpoint.js'
export { type EventsOptions, events } from './events.js'
export type { ApplyResult } from './folder/apply.js'
export type { BranchResult } from './folder/branch/branch.js'
export type { BranchOptions } from './folder/changes.js'
export type { HistoryOption } from './folder/history/options.js'
export { Ghost, type SpawnOptions } from './ghost/ghost.js'
export type { GhostKeys, KeyOptions } from './ghost/keys.js'
export type { GhostOptions } from './ghost/link.js'
export { Mailbox, type MailDraft, type MailFilter } from './ghost/mailbox.js'
export type { FollowOptions, GhostMessages, MessageFilter, MessageOptions, TalkOptions } from './ghost/messages.js'
export { answerApproval, pendingApprovals } from './ghost/pending.js'
export type { GhostSchedules } from './ghost/schedules.js'
export type { GhostSessions } from './ghost/sessions.js'
export type { GhostVault } from './ghost/vault.js'
export type { GrantOptions, Secret } from './grant.js'
export type { ConsentAnswer, ConsentRequest } from './repository/consent.js'
export type { Bytes } from './sandbox/bytes.js'
export type { CodeResult, Execution, RunCodeOptions } from './sandbox/code.js'
export type { CommandHandle, CommandResult, Listeners } from './sandbox/command-handle.js'
export type { CommandOptions, Commands, OutputOptions } from './sandbox/commands.js'
export type { Content } from './sandbox/content.js'
export type { FileOptions, Files, SearchOptions, Watch } from './sandbox/files.js'
export type { ArgumentDeclaration, CommandDeclaration, RunOptions } from './sandbox/named-commands.js'
export type { Encoding } from './sandbox/output.js'
export type { Forwarding, ForwardOptions } from './sandbox/ports.js'
export type { Pty, PtyOptions } from './sandbox/pty.js'
export {
  type ConnectOptions,
  type CreateOptions,
  type ForkOptions,
  type ListOptions,
  Sandbox,
  type SandboxList,
} from './sandbox/sandbox.js'
export { type Sandboxed, type SandboxedOptions, sandboxed } from './sandboxed/sandboxed.js'
export { Session } from './session.js'
export type {
  AttachOptions,
  OpenOptions,
  QueueOptions,
  ResumeOptions,
  SendOptions,
  TurnOptions,
} from './session-options.js'
export type { InitOptions, InitResult } from './template/scaffold.js'
export { type BuildOptions, type ImportOptions, Template, type TransferOptions } from './template/template.js'
export { defineTool, type Tool, type ToolContext, type ToolPack } from './tool-packs.js'
export type { AiTool } from './toolkit/formats/ai.js'
export { openToolkit } from './toolkit/open.js'
export type { ToolkitOptions } from './toolkit/options.js'
export type { CallOptions, ToolDefinition, ToolImage, ToolResult } from './toolkit/tool.js'
export type { Toolkit } from './toolkit/toolkit.js'
export type { ToolName } from './toolkit/tools/index.js'
export type { PastTurn, Screen } from './turns.js'
