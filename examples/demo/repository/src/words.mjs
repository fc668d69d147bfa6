export const words = (text) => text.toLowerCase().match(/\S+/g) ?? [];
