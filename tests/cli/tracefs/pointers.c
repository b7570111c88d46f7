/* SPDX-License-Identifier: MIT */
/* Hands good and bad pointers to look(), and on to the kernel's vfs_write(). */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct node {
	long value;
	const char *text;
	struct node *next;
};

static int sink;

__attribute__((noipa)) static void look(size_t step, const struct node *node)
{
	if (write(sink, node, step) < 0)
		return;
}

/* Returns where memory ends and a hole begins. */
static char *make_edge(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages, page, PROT_READ | PROT_WRITE);
	memset(pages, 0, page);
	return pages + page;
}

static const char *letters(size_t length)
{
	static char text[8192];

	memset(text, 'x', length);
	text[length] = '\0';
	return text;
}

int main(void)
{
	char hello[] = "hello", empty[] = "";
	struct node good = { 7, hello, &good };
	struct node zero = { 0, empty, &zero };
	char *hole = make_edge();
	char *last_word = memcpy(make_edge() - 4, "end", 4);

	sink = open("/dev/null", O_WRONLY);
	look(1, &good);
	look(2, NULL);
	look(3, &zero);
	look(4, &good);
	look(5, (struct node *)hole);
	look(6, &(struct node){ 8, hole, (struct node *)hole });
	look(7, (struct node *)(hole - sizeof(long)));
	look(8, &(struct node){ 9, last_word, NULL });
	/* A uprobe's own fetch of a string of this length overruns the kernel's buffer. */
	look(9, &(struct node){ 10, letters(4093), &good });
	look(10, &(struct node){ 11, letters(6000), &good });
	/* In the kernel's half, where none of our guests has anything. */
	look(11, (struct node *)(sizeof(long) == 8 ? 0xfffffd8000000000 : 0xff700000));
	return 0;
}
