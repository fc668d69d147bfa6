// The files in this folder are the one source of schemas/*.json and of the matching types.
// Other code takes only types from them, so that typebox is never loaded at run time.
import Type, { type Static, type TProperties, type TSchema } from "typebox";

export const closed = <P extends TProperties>(properties: P, options: object = {}) =>
  Type.Object(properties, { additionalProperties: false, ...options });

export const nullable = <T extends TSchema>(schema: T) => Type.Union([schema, Type.Null()]);

/** A union whose member is picked by `tag`, so that a value is never held against the others. */
export const tagged = <T extends TSchema[]>(tag: string, members: [...T]) =>
  Type.Unsafe<Static<T[number]>>({ type: "object", discriminator: { propertyName: tag }, oneOf: members });

export const text = (description: string) => Type.String({ minLength: 1, description });

export const texts = (description: string) => Type.Array(Type.String(), { description });

export const count = (description: string, minimum = 1) => Type.Integer({ minimum, description });

export const dollars = (description: string) => Type.Number({ exclusiveMinimum: 0, description });
