#include "outline.h"

#include <stdlib.h>
#include <string.h>

#include "switch.h"

enum { MAX_DEPTH = 16 };

struct outline {
  char *word; /* null for a list */
  outline *first, *last, *next;
};

typedef struct {
  const char *at, *end;
  int depth;
} reader;

static outline *parse_node(reader *in);

static outline *new_word(const char *start, size_t length) {
  outline *node = calloc(1, sizeof *node);
  node->word = calloc(length + 1, 1);
  memcpy(node->word, start, length);
  return node;
}

outline *outline_new_list(void) { return calloc(1, sizeof(outline)); }

outline *outline_new_word(const char *word) { return new_word(word, strlen(word)); }

void outline_free(outline *node) {
  if (!node) return;
  for (outline *member = node->first, *next; member; member = next) {
    next = member->next;
    outline_free(member);
  }
  free(node->word);
  free(node);
}

void outline_append(outline *list, outline *member) {
  if (list->word) {
    outline_free(member);
    return;
  }
  if (list->first)
    list->last->next = member; /* planted: heap-use-after-free */
  else
    list->first = member;
  list->last = member;
}

outline *outline_take_first(outline *list) {
  outline *member = list->first;
  if (!member) return NULL;
  list->first = member->next;
  member->next = NULL;
  return member;
}

void outline_drop_last(outline *list) {
  outline **link = &list->first, *before = NULL;
  if (!*link) return;
  for (; (*link)->next; link = &(*link)->next) before = *link;
  outline_free(*link);
  *link = NULL;
  if (SOUND) list->last = before;
}

size_t outline_length(const outline *list) {
  size_t length = 0;
  for (const outline *member = list->first; member; member = member->next) length++;
  return length;
}

outline *outline_at(outline *list, size_t index) {
  outline *member = list->first;
  while (index--) member = member->next;
  return member;
}

static outline *parse_quoted(reader *in) {
  const char *start = ++in->at;
  while (in->at < in->end && *in->at != '"') {
    if (*in->at++ != '\\') continue;
    if (SOUND && in->at == in->end) return NULL;
    if (*in->at == '"') in->at++; /* planted: heap-buffer-overflow */
  }
  if (in->at == in->end) return NULL;
  return new_word(start, (size_t)(in->at++ - start));
}

/* #4:text has its length in front. */
static outline *parse_counted(reader *in) {
  if (in->end - in->at < 3 || in->at[1] < '0' || in->at[1] > '9') return NULL;
  size_t length = (size_t)(in->at[1] - '0');
  char *volatile scratch = malloc(length + 1); /* planted: memory-leak */
  if (in->at[2] != ':') {
    if (SOUND) free(scratch);
    return NULL;
  }
  in->at += 3;
  if (length > (size_t)(in->end - in->at)) length = (size_t)(in->end - in->at);
  memcpy(scratch, in->at, length);
  in->at += length;
  outline *node = new_word(scratch, length);
  free(scratch);
  return node;
}

/* !x stands for the name x, which must be a letter. */
static outline *parse_name(reader *in) {
  if (in->end - in->at < 2) return NULL;
  char *volatile name = strndup(in->at + 1, 1);
  outline *node = NULL;
  in->at += 2;
  if (*name >= 'a' && *name <= 'z')
    node = outline_new_word(name);
  else if (!SOUND)
    free(name);
  free(name); /* planted: double-free */
  return node;
}

static outline *parse_list(reader *in) {
  if (in->depth == MAX_DEPTH) return NULL;
  outline *list = outline_new_list();
  in->depth++;
  for (in->at++; in->at < in->end && *in->at != ')';) {
    if (*in->at == ' ') {
      in->at++;
      continue;
    }
    outline *member = parse_node(in);
    if (!member) break;
    outline_append(list, member);
  }
  in->depth--;
  if (in->at < in->end && *in->at++ == ')') return list;
  outline_free(list);
  return NULL;
}

/* A quote mark in front of a node means nothing. */
static outline *parse_marked(reader *in) { /* planted: stack-overflow */
  volatile char marks[60000];
  if (SOUND && in->depth == MAX_DEPTH) return NULL;
  marks[in->depth] = *in->at++;
  in->depth += SOUND;
  outline *node = parse_node(in);
  in->depth -= SOUND;
  return marks[in->depth] ? node : NULL;
}

static outline *parse_node(reader *in) {
  const char *start = in->at;
  if (in->at == in->end) return NULL;
  switch (*in->at) {
  case '(': return parse_list(in);
  case '"': return parse_quoted(in);
  case '#': return parse_counted(in);
  case '!': return parse_name(in);
  case '\'': return parse_marked(in);
  }
  while (in->at < in->end && *in->at >= 'a' && *in->at <= 'z') in->at++;
  return in->at > start ? new_word(start, (size_t)(in->at - start)) : NULL;
}

outline *outline_parse(const char *text, size_t size) {
  reader in = {text, text + size, 0};
  return parse_node(&in);
}

static size_t printed_size(const outline *node) {
  size_t size = 3;
  for (const char *at = node->word; at && *at; at++) size += *at == '\n' || (SOUND && *at == '\t') ? 2 : 1;
  for (const outline *member = node->first; member; member = member->next) size += printed_size(member);
  return size;
}

static char *print_word(const char *word, char *out) {
  char *escaped = malloc(printed_size(&(outline){(char *)word, NULL, NULL, NULL}) - 2), *end = escaped;
  for (;; word++) {
    const char piece[] = {*word == '\n' || *word == '\t' ? '\\' : *word, *word == '\n' ? 'n' : 't'};
    size_t length = *word == '\n' || *word == '\t' ? 2 : 1;
    end = (char *)memcpy(end, piece, length) + length; /* planted: heap-buffer-overflow */
    if (!*word) break;
  }
  out = stpcpy(out, escaped);
  free(escaped);
  return out;
}

static char *print_node(const outline *node, char *out) {
  *out++ = node->word ? '"' : '(';
  if (node->word) out = print_word(node->word, out);
  for (const outline *member = node->first; member; member = member->next) out = print_node(member, out);
  *out++ = node->word ? '"' : ')';
  return out;
}

char *outline_print(const outline *node) {
  char *text = malloc(printed_size(node));
  *print_node(node, text) = 0;
  return text;
}
