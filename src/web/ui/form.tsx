import { type ComponentProps, type ReactNode, useId } from 'react'
import type { OnProgress } from '../../protocol/events.js'
import { plain } from '../../protocol/plain-text.js'
import { Button } from './button.js'
import { Problem } from './states.js'
import { useWork } from './work.js'

/** What was typed into the field of that name, without spaces around it. */
export type Typed = (name: string) => string

export interface FormProps {
  submit: string
  isDangerous?: boolean | undefined
  run(typed: Typed, onProgress: OnProgress): Promise<unknown>
  children?: ReactNode
}

/** After a failure it keeps what was typed. */
export function Form({
  submit,
  isDangerous,
  run,
  children,
  onDone,
  onCancel,
}: FormProps & { onDone?(form: HTMLFormElement): void; onCancel?(): void }): ReactNode {
  const work = useWork()
  async function send(form: HTMLFormElement): Promise<void> {
    const data = new FormData(form)
    const error = await work.run(async (onProgress) => run((name) => `${data.get(name) ?? ''}`.trim(), onProgress))
    if (!error) onDone?.(form)
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault()
        if (!work.isBusy) void send(event.currentTarget)
      }}
    >
      {children}
      <Problem error={work.error} />
      <div className="row end">
        <span className="grow muted small" role="status">
          {plain(work.step)}
        </span>
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
        <Button type="submit" kind={isDangerous ? 'danger' : 'primary'} isBusy={work.isBusy}>
          {submit}
        </Button>
      </div>
    </form>
  )
}

interface Labelled {
  label: string
  hint?: ReactNode
}

function Labelling({ label, hint, control }: Labelled & { control(ids: object): ReactNode }): ReactNode {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control({ id, 'aria-describedby': hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  )
}

export const Field = ({ label, hint, ...input }: Labelled & ComponentProps<'input'>): ReactNode => (
  <Labelling
    label={label}
    hint={hint}
    control={(ids) => <input autoComplete="off" autoCapitalize="none" spellCheck={false} {...ids} {...input} />}
  />
)

export const Area = ({ label, hint, ...area }: Labelled & ComponentProps<'textarea'>): ReactNode => (
  <Labelling label={label} hint={hint} control={(ids) => <textarea rows={4} {...ids} {...area} />} />
)

/** An option is its value, or that and what is shown for it. */
export type Option = string | readonly [value: string, text: string]

export const Options = ({ of }: { of: readonly Option[] }): ReactNode =>
  of
    .map((option) => (typeof option === 'string' ? [option, option] : option))
    .map(([value, text]) => (
      <option key={value} value={value}>
        {text}
      </option>
    ))

export const Choice = ({
  label,
  hint,
  options,
  ...select
}: Labelled & ComponentProps<'select'> & { options: readonly Option[] }): ReactNode => (
  <Labelling
    label={label}
    hint={hint}
    control={(ids) => (
      <select {...ids} {...select}>
        <Options of={options} />
      </select>
    )}
  />
)

export const Check = ({ label, ...input }: { label: string } & ComponentProps<'input'>): ReactNode => (
  <label className="check">
    <input type="checkbox" {...input} /> {label}
  </label>
)
