/*
 * embed.h - puts files of web/ into the program. mk/flame.mk rebuilds the objects that do so when a file changes.
 */
#ifndef FASTREC_PROFILE_FLAME_EMBED_H
#define FASTREC_PROFILE_FLAME_EMBED_H

#define WEB_FILE(name) ".incbin \"src/profile/flame/web/" name "\"\n"

/* Defines a string that holds some WEB_FILE()s, one after the other. */
#define EMBED(symbol, files)                                                                          \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" files \
		".byte 0\n.popsection\n");                                                            \
	extern const char(symbol)[] __attribute__((visibility("hidden")))

#endif
